"""The second version. It adds the API version v2, which spells `colour` as `color`, and a webhook that converts."""

import base64
import os
import ssl
import tempfile

import kopf
from aiohttp import web

FIELD = {"example.com/v1": "colour", "example.com/v2": "color"}
servers = []


@kopf.on.resume("example.com", "v1", "widgets")
@kopf.on.create("example.com", "v1", "widgets")
def reconcile(patch, **_):
    patch.status["operator"] = 2


async def convert(request):
    review = await request.json()
    asked = review.pop("request")
    version = asked["desiredAPIVersion"]
    for widget in asked["objects"]:
        spec = widget.get("spec", {})
        if FIELD[widget["apiVersion"]] in spec:
            spec[FIELD[version]] = spec.pop(FIELD[widget["apiVersion"]])
        widget["apiVersion"] = version
    review["response"] = {"uid": asked["uid"], "result": {"status": "Success"}, "convertedObjects": asked["objects"]}
    return web.json_response(review)


# It reads its certificate through the API, so that it runs the same in a pod and outside one.
@kopf.on.event("v1", "secrets", labels={"app": "widget-operator"})
async def serve(body, **_):
    if servers:
        return
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    with tempfile.NamedTemporaryFile() as pem:
        pem.write(base64.b64decode(body["data"]["tls.crt"]) + base64.b64decode(body["data"]["tls.key"]))
        pem.flush()
        tls.load_cert_chain(pem.name)
    app = web.Application()
    app.router.add_post("/convert", convert)
    servers.append(web.AppRunner(app))
    await servers[0].setup()
    host = os.environ.get("POD_IP", "127.0.0.1")
    await web.TCPSite(servers[0], host, int(os.environ.get("PORT", 9443)), ssl_context=tls).start()
