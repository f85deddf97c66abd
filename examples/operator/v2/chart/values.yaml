# A mistake to make on purpose: field, version, image, hook, scheduling or webhook.
break: nothing
