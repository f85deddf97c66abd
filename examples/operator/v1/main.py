"""The first version of an operator. It marks each Widget as its own."""

import kopf


@kopf.on.resume("example.com", "v1", "widgets")
@kopf.on.create("example.com", "v1", "widgets")
def reconcile(patch, **_):
    patch.status["operator"] = 1
