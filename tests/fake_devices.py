"""Far ends that misbehave to order. They run in processes of their own, as devices would."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

BITS = 48


def time_drawn_in(image):
    """In seconds. The top row spells milliseconds, 8 pixels to a bit."""
    return sum(int(image[0, 8 * bit + 4] > 127) << bit for bit in range(BITS)) / 1000


@contextmanager
def spawned(name, *arguments):
    """Gives the port that one of the devices below listens on."""
    command = [sys.executable, __file__, name, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield int(process.stdout.readline())
        finally:
            process.kill()


def clock_stream(client, flaw=""):
    """640x480 MJPEG, with the time drawn into each frame."""
    import cv2
    import numpy as np

    client.recv(4096)
    client.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=f\r\n\r\n")
    for count in range(100_000):
        image = np.zeros((600 if flaw == "resized" and count > 30 else 480, 640, 3), np.uint8)
        now = int(time.monotonic() * 1000)
        image[:16, : 8 * BITS] = np.repeat([255 * (now >> bit & 1) for bit in range(BITS)], 8)[
            :, None
        ]
        jpeg = cv2.imencode(".jpg", image)[1].tobytes()
        if flaw == "damaged" and count > 5 and count % 4:
            jpeg = jpeg[:100]
        header = b"--f\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        client.sendall(header + jpeg + b"\r\n")
        time.sleep(0.02)


def punctual_sketch(client, trips_at="inf"):
    started = time.monotonic()
    for count in range(100_000):
        due = started + count / 100
        time.sleep(max(0, due - time.monotonic()))
        client.sendall(b"1\n" if due >= started + float(trips_at) else b"0\n")


def prompt_grbl(client):
    while data := client.recv(64):
        client.sendall(b"<Idle|MPos:0.000,0.000,0.000|FS:0,0>\r\n" * data.count(b"?"))


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            with listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                try:
                    globals()[sys.argv[1]](connection, *sys.argv[2:])
                except OSError:
                    continue
