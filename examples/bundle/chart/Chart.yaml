apiVersion: v2
name: greeter
description: A small web server, as the input of the bundle example
version: 0.1.0
