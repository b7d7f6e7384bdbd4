greeting: Hello
service: true
