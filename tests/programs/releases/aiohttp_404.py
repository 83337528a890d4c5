"""A server with one middleware is asked for pages that it lacks. aiohttp caches a new handler for
each 404."""

import asyncio

from aiohttp import ClientSession, web


@web.middleware
async def tag_response(request, handler):
    response = await handler(request)
    response.headers["X-Service"] = "scores"
    return response


async def health(request):
    return web.Response(text="ok")


async def main():
    app = web.Application(middlewares=[tag_response])
    app.router.add_get("/health", health)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    port = runner.addresses[0][1]
    async with ClientSession(f"http://127.0.0.1:{port}") as client:
        for number in range(8000):
            async with client.get(f"/v1/scores/{number}") as reply:
                await reply.read()
            if number % 25 == 0:
                await asyncio.sleep(0.01)
    await runner.cleanup()


asyncio.run(main())
