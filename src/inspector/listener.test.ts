import { expect, test } from 'vitest'
import { isOwnHost } from './listener.ts'

test.each(['localhost', 'LOCALHOST:9000', '127.0.0.1:8082', '[::1]:8082', '192.0.2.7:8082', 'ops.example.test:1'])(
  'answers to %s',
  (host) => expect(isOwnHost(host, 'Ops.example.test')).toBe(true),
)

test.each([undefined, '', 'example.test', 'localhost.example.test', '127.0.0.1.example.test:80', '[x]', 'localhost:x'])(
  'refuses %s, wherever it is bound',
  (host) => expect(['127.0.0.1', '0.0.0.0'].map((bound) => isOwnHost(host, bound))).toEqual([false, false]),
)
