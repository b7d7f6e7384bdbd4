import { expect, test } from 'vitest'
import { chooseProxy } from './proxy-rules.ts'

const HTTPS_PROXY = 'proxy.test:3128'

test.each([
  ['https://api.corp.test', '', true],
  ['https://api.corp.test', '*', false],
  ['https://api.corp.test', 'other.test, CORP.test', false],
  ['https://corp.test', 'corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://notcorp.test', 'corp.test', true],
  ['https://corp.test', 'corp.test:443', false],
  ['https://corp.test:6443', 'corp.test:443', true],
  ['https://10.96.0.1', '10.96.0.0/12', false],
  ['https://10.112.0.1', '10.96.0.0/12,10.0.0.0/99,0.1', true],
  ['https://10.96.0.1:6443', '10.96.0.1:6443', false],
  ['https://[fd00::1]', 'fd00::/8', false],
  ['https://[fd00::1]', 'fd00:0::1', false],
  ['https://[fd00::1]:6443', '[fd00::1]:6443', false],
  ['https://[fd00::1]', '10.0.0.0/8', true],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
  ['http://corp.test', '', false],
])('fault 19: %s with NO_PROXY=%j uses HTTPS_PROXY: %s', (server, NO_PROXY, used) => {
  expect(chooseProxy(new URL(server), undefined, { HTTPS_PROXY, NO_PROXY })?.href).toBe(
    used ? 'http://proxy.test:3128/' : undefined,
  )
})

test('reads the lower-case variables, and lets proxy-url override them all', () => {
  const server = new URL('https://corp.test')
  expect(chooseProxy(server, undefined, { https_proxy: HTTPS_PROXY })?.host).toBe(HTTPS_PROXY)
  expect(chooseProxy(server, undefined, { https_proxy: HTTPS_PROXY, no_proxy: 'test' })).toBeUndefined()
  expect(chooseProxy(server, 'socks5://own.test', { HTTPS_PROXY, NO_PROXY: '*' })?.host).toBe('own.test')
})

test('refuses an unknown kind of proxy without showing its password', () => {
  expect(() => chooseProxy(new URL('https://corp.test'), 'ftp://me:hunter2@proxy.test', {})).toThrow(
    /^Cannot use the proxy in "proxy-url": give a URL that starts with http:\/\/, https:\/\/ or socks5:\/\/\.$/,
  )
})
