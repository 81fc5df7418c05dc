# Sourced by scripts/up and scripts/test. Runs on bash 3.2, which is what macOS has.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

fail() {
    echo "toolbelt: $*" >&2
    exit 1
}

have() {
    PATH=$PATH:/usr/sbin command -v "$1" >/dev/null
}

is_root() {
    [ "$(id -u)" = 0 ]
}

# Runs a shell command as root. Anyone else is asked first.
as_root() {
    local purpose=$1 command=$2 answer
    if is_root; then
        echo "Running as root, to $purpose."
        sh -c "$command"
    elif [ -t 0 ] && have sudo && read -r -p "Use sudo to $purpose? [y/N] " answer && [[ $answer == [yY]* ]]; then
        sudo sh -c "$command"
    else
        fail "To $purpose, run this as root, then try again: $command"
    fi
}

apt_install() {
    [ $# -gt 0 ] || return 0
    have apt-get || fail "Install these, then try again: $*"
    as_root "install $*" "apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $* >/dev/null"
}

find_python() {
    for python in ${PYTHON:-python3 python3.14 python3.13 python3.12 python3.11}; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            return
        fi
    done
    fail "Python 3.11 or newer is needed. Install it, or name it in PYTHON."
}

# The apt packages that `toolbelt up` lacks. Where there is no apt, it says itself what to install.
missing_packages() {
    have apt-get || return 0
    local missing=()
    if [ -z "${DOCKER_HOST:-}" ] && ! have dockerd && ! docker version >/dev/null 2>&1; then
        missing+=(docker.io ca-certificates)
        if [ -d /sys/kernel/security/apparmor ] && ! have apparmor_parser; then
            missing+=(apparmor)
        fi
    fi
    if [ -z "${TOOLBELT_REDIS_URL:-}" ] && ! have redis-server && ! have valkey-server; then
        missing+=(redis-server)
    fi
    # These are needed only where no image can be pulled, which is not worth a question of its own.
    if is_root || [ ${#missing[@]} -gt 0 ]; then
        have mmdebstrap || missing+=(mmdebstrap)
        [ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || missing+=(debian-archive-keyring)
    fi
    echo "${missing[@]:-}"
}

make_venv() {
    "$venv/bin/python" -c '' 2>/dev/null && return
    find_python
    "$python" -c 'import ensurepip' 2>/dev/null ||
        apt_install "$("$python" -c 'import sys; print("python%d.%d-venv" % sys.version_info[:2])')"
    "$python" -m venv --clear "$venv"
}

# Installs the project at its locked versions, with the dev group if $1 is "dev", unless that is done already.
install_project() {
    local stamp=$venv/installed-$1 wanted groups=() index
    wanted="$root $(cat "$root/pyproject.toml" "$root/requirements.lock" | cksum)"
    [ "$(cat "$stamp" 2>/dev/null)" != "$wanted" ] || return 0
    echo "Installing Python packages into $venv."
    if [ ! -x "$venv/bin/uv" ]; then
        "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$venv/bin/python" -m ensurepip >/dev/null
        "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -c "$root/requirements.lock" uv
    fi
    # uv is much faster than pip, but does not read pip's settings.
    index=${UV_DEFAULT_INDEX:-${PIP_INDEX_URL:-$("$venv/bin/python" -m pip config get global.index-url 2>/dev/null || true)}}
    [ "$1" != dev ] || groups=(--group dev)
    (
        cd "$root"
        [ -z "$index" ] || export UV_DEFAULT_INDEX=$index
        "$venv/bin/uv" pip install --quiet --system-certs --compile-bytecode --python "$venv/bin/python" \
            --constraints requirements.lock --editable . ${groups[@]+"${groups[@]}"}
    )
    echo "$wanted" >"$stamp"
}

# Replaces this script with a command that can use Docker, joining the docker group first if it must.
exec_with_docker() {
    local socket=/var/run/docker.sock user
    user=$(id -un)
    if [ -z "${DOCKER_HOST:-}" ] && [ -S $socket ] && [ ! -w $socket ] && have sg && ! docker version >/dev/null 2>&1; then
        if [[ " $(id -Gn "$user") " != *" docker "* ]]; then
            as_root "add $user to the docker group, whose members can act as root" "usermod -aG docker $user"
        fi
        exec sg docker -c "exec $(printf '%q ' "$@")"
    fi
    exec "$@"
}
