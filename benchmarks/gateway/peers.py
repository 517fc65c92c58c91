"""The upstream, and the two other gateways."""

import json
import secrets
import subprocess
import urllib.request
from pathlib import Path
from typing import Any

from benchmarks.gateway.load import Target
from benchmarks.rig import Cortex, Rig, python_with
from cortex.local.postgres import Postgres
from cortex.local.valkey import Valkey

PROGRAMS = Path(__file__).with_name("programs")
CONTEXTFORGE = ("mcp-contextforge-gateway[postgres,redis]==1.0.7", "mcp==1.30.0", "uvicorn[standard]")
FASTMCP = ("fastmcp==4.2.12", "uvicorn[standard]")
ADMIN = "admin@example.com"


def upstream(rig: Rig) -> Target:
    return Target(rig.server("echo", [python_with(*CONTEXTFORGE), str(PROGRAMS / "echo.py")]) + "/mcp")


def fastmcp(rig: Rig, echo: Target) -> Target:
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_TELEMETRY_MODE": "off", "FASTMCP_LOG_LEVEL": "ERROR"}
    command = [python_with(*FASTMCP), str(PROGRAMS / "fastmcp_proxy.py"), echo.url]
    return Target(rig.server("fastmcp", command, quiet) + "/mcp")


def contextforge(rig: Rig, echo: Target, beside: Cortex) -> Target:
    """On the same PostgreSQL and Valkey servers as Cortex, with stateful sessions, which is its fastest."""
    with beside.database() as link:
        link.execute("CREATE DATABASE contextforge")
    python, database = python_with(*CONTEXTFORGE), Postgres(beside.home).url.removesuffix("cortex") + "contextforge"
    keys = ["JWT_SECRET_KEY", "CSRF_SECRET_KEY", "AUTH_ENCRYPTION_SECRET"]
    keys += ["BASIC_AUTH_PASSWORD", "PLATFORM_ADMIN_PASSWORD", "DEFAULT_USER_PASSWORD"]
    settings = {key: f"Aa1!{secrets.token_urlsafe(48)}" for key in keys} | {
        "DATABASE_URL": database.replace("postgresql:", "postgresql+psycopg:"),
        "CACHE_TYPE": "redis",
        "REDIS_URL": Valkey(beside.home).url.removesuffix("0") + "1",
        "PLATFORM_ADMIN_EMAIL": ADMIN,
        "AUTH_REQUIRED": "true",
        "USE_STATEFUL_SESSIONS": "true",
        "SSRF_ALLOW_LOCALHOST": "true",
        "RATE_LIMITING_ENABLED": "false",
        "MCPGATEWAY_CATALOG_ENABLED": "false",
        "LOG_LEVEL": "ERROR",
    }
    address = rig.server(
        "contextforge", [python, "-m", "uvicorn", "mcpgateway.main:app", "--log-level", "error"], settings
    )
    issue = [python, "-m", "mcpgateway.utils.create_jwt_token", "--username", ADMIN, "--admin", "--exp", "600"]
    issued = subprocess.run(issue, env=settings, cwd=rig.folder, capture_output=True, text=True, check=True)
    token = issued.stdout.split()[-1]
    _request(f"{address}/gateways", token, {"name": "up", "url": echo.url, "transport": "STREAMABLEHTTP"})
    [tool] = _request(f"{address}/tools", token)
    return Target(f"{address}/mcp/", tool["name"], token)


def _request(url: str, token: str, body: Any = None) -> Any:
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)  # noqa: S310 - loopback
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)
