"""The playground's server: whom it answers, and the caps that it keeps."""

import http.client
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from asking import ENDLESS, program

from surak import cli
from surak.playground import caps
from surak.playground.server import Server

COMMAND = [sys.executable, "-m", "surak", "playground", "--port", "0", "--no-browser"]
PRINT = json.dumps({"action": "run", "text": "print(6 * 7)", "hasGpu": False}, indent=1)
SPIN = json.dumps({"action": "run", "text": program(ENDLESS), "hasGpu": False})


@pytest.fixture(scope="module")
def server():
    with Server(0) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def send(port, path, body=None, **changed):
    own = f"127.0.0.1:{port}"
    headers = {"Host": own, "Origin": f"http://{own}", "Content-Length": len(body or "")}
    headers |= {name.replace("_", "-"): value for name, value in changed.items()}
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.putrequest("GET" if body is None else "POST", path, skip_host=True)
        for name, value in headers.items():
            if value is not None:
                connection.putheader(name, str(value).format(port=port))
        connection.endheaders(body and body.encode())
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


def answer(server, request):
    return json.loads(send(server.server_port, "/ask", request)[1])


def port_of(process):
    return int(process.stdout.readline().split(b":")[2].split(b"/")[0])


def test_it_listens_on_loopback_and_answers_its_own_page(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"
    assert b"<title>" in send(server.server_port, "/?a", Origin=None)[1]
    named = {"Host": "localhost:{port}", "Origin": "http://localhost:{port}"}
    assert json.loads(send(server.server_port, "/ask", PRINT, **named)[1])["printed"] == "42\n"


@pytest.mark.parametrize("path", ["/", "/ask", "/stop"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.invalid:{port}", "Origin": "http://elsewhere.invalid:{port}"},
        {"Host": "127.0.0.1"},
        {"Host": None},
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_another_host_or_origin_is_refused(server, path, headers):
    assert send(server.server_port, path, None if path == "/" else "", **headers)[0] == 403


@pytest.mark.parametrize(
    ("path", "body", "headers", "status"),
    [
        ("/ask", "", {"Origin": None}, 403),
        ("/ask", None, {}, 404),
        ("/../server.py", None, {}, 404),
        ("/other", "", {}, 404),
        ("/ask", "", {"Content_Length": None}, 411),
        ("/ask", "", {"Content_Length": -1}, 411),
        ("/ask", "", {"Content_Length": caps.REQUEST_BYTES + 1}, 413),
        ("/ask", "", {"Content_Length": "9" * 5000}, 413),
    ],
    ids=range(8),
)
def test_a_wrong_request_is_refused(server, path, body, headers, status):
    assert send(server.server_port, path, body, **headers)[0] == status


def test_endless_work_ends_at_the_cap_or_at_stop_and_the_next_is_answered(server, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(server.worker, "_seconds", 0.5)
        assert "more than 0.5 s" in answer(server, SPIN)["failure"]
    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(answer, server, SPIN)
        while not spinning.done():
            send(server.server_port, "/stop", "")
            time.sleep(0.05)
    assert spinning.result() == {"failure": "Stopped."}
    assert answer(server, PRINT)["printed"] == "42\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the cap")
def test_memory_is_capped(server):
    text = program("@sk.kernel\ndef k():\n    print(f'{1:3000000000}')")
    assert "memory" in answer(server, json.dumps({"action": "verdicts", "text": text}))["failure"]
    assert answer(server, PRINT)["printed"] == "42\n"


def test_the_command_serves_until_it_is_ended():
    with subprocess.Popen(COMMAND, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert send(port_of(process), "/main.js")[0] == 200
        process.send_signal(signal.SIGTERM)
        assert process.communicate(timeout=60) == (b"", b"") and process.returncode == 0


def test_a_stop_with_a_name_ends_only_that_request(server):
    with ThreadPoolExecutor() as pool:
        spinning = pool.submit(send, server.server_port, "/ask?mine", SPIN)
        for _ in range(5):
            send(server.server_port, "/stop?another", "")
            time.sleep(0.05)
        assert not spinning.done()
        while not spinning.done():
            send(server.server_port, "/stop?mine", "")
            time.sleep(0.05)
    assert b"Stopped." in spinning.result()[1]


def test_a_worker_that_died_while_idle_is_replaced(server):
    answer(server, PRINT)
    server.worker._process.kill()
    server.worker._process.wait()
    assert answer(server, PRINT)["printed"] == "42\n"


def test_a_server_that_is_killed_leaves_no_worker_and_no_folder(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(COMMAND, **pipes, env=os.environ | {"TMPDIR": str(tmp_path)}) as process:
        with ThreadPoolExecutor() as pool:
            pool.submit(send, port_of(process), "/ask", SPIN)
            deadline = time.monotonic() + 20
            while not any(tmp_path.glob("*/*")) and time.monotonic() < deadline:
                time.sleep(0.02)
            process.kill()
        assert time.monotonic() < deadline
        assert process.communicate(timeout=20) == (b"", b"")  # the worker holds stderr too
    assert not any(tmp_path.iterdir())


def test_a_port_that_is_taken(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli.main(["playground", "--no-browser", "--port", str(taken.getsockname()[1])]) == 2
    assert "--port" in capsys.readouterr().err


def test_an_export_leaves_other_files_alone(tmp_path, capsys):
    (mine := tmp_path / "index.html").write_text("mine")
    for place in (tmp_path, mine):
        assert cli.main(["playground", "--export", str(place)]) == 2
    assert mine.read_text() == "mine" and "holds other files" in capsys.readouterr().err


def test_an_export_with_no_npm_writes_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli.main(["playground", "--export", str(tmp_path / "site")]) == 2
    assert "Node.js" in capsys.readouterr().err and not (tmp_path / "site").exists()
