"""Runs in a pod: a faulty way to the API server on port 443, and on port 8000 its switches and the tasks' ledger."""

import asyncio
import json
import os
import random
import ssl
from collections import Counter
from contextlib import suppress

import aiohttp
from aiohttp import web

_UPSTREAM = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
_PASSED_ON = ("Authorization", "Accept", "Content-Type")


def _failure(code, reason):
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "status": "Failure",
        "code": code,
        "reason": reason,
        "message": reason,
    }


class Proxy:
    def __init__(self):
        self.ledger = []
        # How often each fault has really struck.
        self.struck = Counter()
        self._fault = None
        self._chances = {}
        # A fault that met no call in its time strikes the next one.
        self._owed = set()
        self._random = random.Random(os.environ["SEED"])
        # Each open watch's response, by the task that feeds it.
        self._watches = {}
        self._silent = set()

    async def serve(self):
        trust = ssl.create_default_context(cafile="/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
        trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        connector = aiohttp.TCPConnector(ssl=trust, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        self._identity = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._identity.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
        self._server = web.Server(self._forward, access_log=None, handler_cancellation=True)
        await self._listen()
        control = web.Application()
        control.router.add_get("/note/{entry:.*}", self._note)
        control.router.add_get("/records", self._records)
        control.router.add_post("/faults/{name}", self._inflict)
        runner = web.AppRunner(control, access_log=None)
        await runner.setup()
        await web.TCPSite(runner, port=8000).start()
        await asyncio.Event().wait()

    async def _listen(self):
        self._listener = await asyncio.get_running_loop().create_server(self._server, port=443, ssl=self._identity)

    async def _note(self, request):
        self.ledger.append(request.match_info["entry"])
        return web.Response(text="noted\n")

    async def _records(self, _):
        return web.json_response({"ledger": self.ledger, "struck": +self.struck, "watches": len(self._watches)})

    async def _inflict(self, request):
        """Faults take turns. The answer comes as this one begins."""
        if self._fault:
            await self._fault
        seconds, chance = float(request.query["seconds"]), float(request.query["chance"])
        self._fault = asyncio.create_task(self._last(request.match_info["name"], seconds, chance))
        return web.Response()

    async def _last(self, name, seconds, chance):
        """A silent watch stays so until its client gives it up."""
        if name == "outage":
            await self._outage(seconds)
        elif name == "expired":
            await self._expire(seconds)
        elif name == "silent":
            self.struck[name] += len(self._watches.keys() - self._silent)
            self._silent |= self._watches.keys()
        else:
            self._chances[name] = chance
            self._owed.add(name)
            await asyncio.sleep(seconds)
            del self._chances[name]

    async def _outage(self, seconds):
        self._listener.close()
        for connection in self._server.connections:
            if connection.transport:
                self.struck["outage"] += 1
                connection.transport.abort()
        await asyncio.sleep(seconds)
        await self._listen()

    async def _expire(self, seconds):
        """The watches miss what happens meanwhile, as those do that have fallen too far behind."""
        behind = dict(self._watches)
        self._silent |= behind.keys()
        await asyncio.sleep(seconds)
        for task, response in behind.items():
            with suppress(ConnectionError, RuntimeError):
                if task in self._watches:
                    await response.write(json.dumps({"type": "ERROR", "object": _failure(410, "Expired")}).encode())
                    await response.write_eof(b"\n")
                    self.struck["expired"] += 1
                    task.cancel()

    def _strikes(self, name):
        strikes = self._random.random() < self._chances.get(name, name in self._owed)
        if strikes:
            self.struck[name] += 1
            self._owed.discard(name)
        return strikes

    async def _forward(self, request):
        body = await request.content.read()
        if self._strikes("429"):
            return web.json_response(_failure(429, "TooManyRequests"), status=429, headers={"Retry-After": "1"})
        if self._strikes("500"):
            return web.json_response(_failure(500, "InternalError"), status=500)
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        url = _UPSTREAM + request.raw_path
        with suppress(aiohttp.ClientError, ConnectionError):
            async with self._session.request(request.method, url, headers=headers, data=body or None) as answer:
                if request.method == "GET" or not self._strikes("lost"):
                    return await self._relay(request, answer)
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _relay(self, request, answer):
        response = web.StreamResponse(status=answer.status, headers={"Content-Type": answer.content_type})
        await response.prepare(request)
        if not (answer.ok and request.query.get("watch")):
            async for chunk in answer.content.iter_any():
                await response.write(chunk)
            return response
        task, rest = asyncio.current_task(), b""
        self._watches[task] = response
        try:
            async for chunk in answer.content.iter_any():
                lines, newline, rest = (rest + chunk).rpartition(b"\n")
                if newline and task not in self._silent:
                    await response.write(lines + newline)
            if task in self._silent:
                await asyncio.Event().wait()  # not even the end of the watch gets through
        finally:
            del self._watches[task]
            self._silent.discard(task)
        return response


if __name__ == "__main__":
    asyncio.run(Proxy().serve())
