"""A sandbox's only way out: loopback ports whose connections are carried to the worker's proxy.

Each stream starts with the port, in two bytes. Nothing here is trusted to judge a connection.
"""

import contextlib
import socket
import threading
import time

from .channel import Channel, Failure, Stream

MAX_CONNECTIONS = 100
WAIT_SECONDS = 1
BUSY = (
    b"HTTP/1.1 503 The sandbox has too many connections or processes. Open fewer at once\r\n"
    b"Connection: close\r\nContent-Length: 0\r\n\r\n"
)

_slots = threading.Semaphore(MAX_CONNECTIONS)


def listen(arguments: dict[str, list[int]], stream: Stream) -> None:
    for port in arguments["ports"]:
        listener = socket.create_server(("127.0.0.1", port), backlog=MAX_CONNECTIONS)
        threading.Thread(target=_accept, args=(listener, port, stream.channel), daemon=True).start()


def _accept(listener: socket.socket, port: int, channel: Channel) -> None:
    while True:
        try:
            client, _ = listener.accept()
        except OSError:
            time.sleep(0.1)  # Out of descriptors, for now.
            continue
        # A connection that its client has just closed keeps its place until the worker has heard.
        if _slots.acquire(timeout=WAIT_SECONDS):
            with contextlib.suppress(RuntimeError):
                threading.Thread(target=_carry, args=(client, port, channel), daemon=True).start()
                continue
            _slots.release()
        with client, contextlib.suppress(OSError):
            client.send(BUSY, socket.MSG_DONTWAIT)


def _carry(client: socket.socket, port: int, channel: Channel) -> None:
    stream = channel.open()
    upward = threading.Thread(target=_send_up, args=(client, stream), daemon=True)
    try:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        stream.write(port.to_bytes(2))
        upward.start()
        while data := stream.read():
            client.sendall(data)
    except (OSError, Failure):
        pass
    except RuntimeError:
        with contextlib.suppress(OSError):
            client.send(BUSY)
    finally:
        stream.close()
        with contextlib.suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)
        if upward.is_alive():
            upward.join()
        client.close()
        _slots.release()


def _send_up(client: socket.socket, stream: Stream) -> None:
    with contextlib.suppress(OSError, Failure):
        while data := client.recv(1 << 16):
            stream.write(data)
    stream.end()


OPERATIONS = {"listen": listen}
