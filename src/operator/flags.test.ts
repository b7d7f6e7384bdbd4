import { expect, test } from 'vitest'
import { parseAddress } from './address.ts'
import { parseFlags } from './flags.ts'

test('has the defaults of a kubebuilder operator', () => {
  expect(parseFlags([], {})).toMatchObject({
    metricsBindAddress: ':8080',
    healthProbeBindAddress: ':8081',
    leaderElect: false,
    namespaces: [],
  })
})

test('takes namespaces from the flag before WATCH_NAMESPACE', () => {
  expect(parseFlags([], { WATCH_NAMESPACE: 'a, b,' }).namespaces).toEqual(['a', 'b'])
  expect(parseFlags(['--namespace', 'c', '--namespace=d'], { WATCH_NAMESPACE: 'a' }).namespaces).toEqual(['c', 'd'])
})

test('takes a switch with a value, as Go flags do', () => {
  expect(parseFlags(['--leader-elect', '--metrics-secure=false'], {})).toMatchObject({
    leaderElect: true,
    metricsSecure: false,
  })
})

test.each([
  [['--leader-elct'], 'Unknown flag --leader-elct. See --help for the flags.'],
  [['--kubeconfig'], '--kubeconfig needs a value: --kubeconfig <file>.'],
  [['--namespace='], 'Cannot use an empty --namespace'],
  [['--namespace', '--leader-elect'], '--namespace needs a value: --namespace <name>.'],
  [['--shards', 'two'], 'Cannot use "two" as --shards: give a whole number from 1.'],
  [['--log-format', 'xml'], 'Cannot use "xml" as --log-format: give json or text.'],
  [['--leader-elect=yes'], 'Cannot use "yes" as --leader-elect: give true or false.'],
  [['--leader-elect-retry-period=soon'], 'Cannot use "soon" as --leader-elect-retry-period: give a duration'],
  [['run'], 'Unexpected argument "run". See --help for the flags.'],
])('refuses %j with the remedy', (argv, message) => {
  expect(() => parseFlags(argv, {})).toThrow(message)
})

test('reads addresses', () => {
  expect(['0', ':80', 'localhost:0', '[::1]:9'].map((each) => parseAddress('x', each))).toEqual([
    undefined,
    { port: 80 },
    { host: 'localhost', port: 0 },
    { host: '::1', port: 9 },
  ])
  for (const bad of ['8080', ':70000', 'http://a:1'])
    expect(() => parseAddress('x', bad)).toThrow(/as --x: give host:port/)
})
