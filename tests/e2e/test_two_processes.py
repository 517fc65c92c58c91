import subprocess
import sys

import httpx2

from cortex.home import free_port, port_answers
from tests.e2e.instance import ROOT
from tests.support.servers import eventually


def test_a_token_revoked_through_one_web_process_is_refused_by_the_other(running):
    port, issued = free_port(), running.json("token", "demo-support")
    http = httpx2.Client(headers={"Authorization": f"Bearer {issued['token']}"}, trust_env=False, timeout=60)
    command = [sys.executable, "-m", "uvicorn", "cortex.asgi:application", "--port", str(port)]

    def statuses():
        addresses = (f"http://127.0.0.1:{port}", running.address)
        return [http.post(f"{at}/api/v1/tools/desk_lookup", json={"order": "FH-1042"}).status_code for at in addresses]

    with http, subprocess.Popen(command, env=running.environment, cwd=ROOT) as second:
        try:
            eventually(lambda: port_answers(port))
            assert statuses() == [200, 200]
            http.patch(f"{running.address}/api/v1/tokens/{issued['id']}/", json={"revoked": True}).raise_for_status()
            assert statuses() == [401, 401]
        finally:
            second.terminate()
