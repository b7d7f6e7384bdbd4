import { BlockList, isIP } from 'node:net'
import { ConfigError } from '../../resource/errors.ts'
import { hostOf, portOf, type Environment } from './access.ts'

/** The proxy that kubectl would use: `proxy-url` always, and the environment's unless the server is exempt or on loopback. */
export function chooseProxy(server: URL, configured: string | undefined, env: Environment): URL | undefined {
  if (configured) return parseProxy(configured, '"proxy-url"')
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY'
  const proxy = env[variable] || env[variable.toLowerCase()]
  if (!proxy || hostOf(server) === 'localhost') return undefined
  const rules = ['127.0.0.0/8', '::1', ...(env.NO_PROXY || env.no_proxy || '').split(',')]
  if (rules.some((rule) => exempts(rule.trim().toLowerCase(), hostOf(server), portOf(server)))) return undefined
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, variable)
}

function parseProxy(text: string, source: string): URL {
  const url = URL.parse(text)
  if (url?.hostname && /^(https?|socks5h?):$/.test(url.protocol)) return url
  throw new ConfigError(
    `Cannot use the proxy in ${source}: give a URL that starts with http://, https:// or socks5://.`,
  )
}

function exempts(rule: string, host: string, port: number): boolean {
  if (rule === '*') return true
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? []
  if (network) return inNetwork(host, network, Number(bits))
  const [, name = rule, onlyPort] = (isIP(rule) ? null : /^\[?(.*?)\]?:(\d+)$/.exec(rule)) ?? []
  if (!name || (onlyPort && Number(onlyPort) !== port)) return false
  if (isIP(name) || isIP(host)) return inNetwork(host, name, isIP(name) === 4 ? 32 : 128)
  const domain = name.replace(/^\*\./, '.')
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`)
}

function inNetwork(host: string, network: string, bits: number): boolean {
  const version = isIP(network)
  if (!version || !isIP(host) || bits > (version === 4 ? 32 : 128)) return false
  const list = new BlockList()
  list.addSubnet(network, bits, version === 4 ? 'ipv4' : 'ipv6')
  return list.check(host, isIP(host) === 4 ? 'ipv4' : 'ipv6')
}
