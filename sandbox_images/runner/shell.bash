# Sourced by the persistent shell as it starts. $1 is the FIFO for reports, $2 the directory to start in.
__toolbelt_reports=$1
builtin cd -- "$2"
builtin unset HISTFILE MAILCHECK OLDPWD
PS1= PS2=

# Reports the last status under the number $1, and leaves that status in $?.
__toolbelt_report() {
    builtin set -- "$1" "${__toolbelt_failure:-$?}"
    __toolbelt_failure=
    builtin printf '%s %s\0' "$1" "$2" >|"$__toolbelt_reports"
    builtin return "$2"
}

# An interactive shell answers SIGINT by dropping what it was running and reading its next line.
__toolbelt_abort() {
    builtin trap - INT
    builtin kill -INT "$$"
}

# Under `set -e`, end the command but not the shell.
__toolbelt_failed() {
    if [[ $- == *e* && $BASHPID == "$$" ]]; then
        __toolbelt_failure=$1
        builtin set +e
        __toolbelt_abort
    fi
}

builtin readonly __toolbelt_reports
builtin readonly -f __toolbelt_report __toolbelt_abort __toolbelt_failed
builtin set -E
# Passing $_ as the last argument keeps its value.
builtin trap '{ __toolbelt_failed "$?" "$_"; } 2>/dev/null' ERR
builtin trap '{ __toolbelt_abort; } 2>/dev/null' RTMAX
