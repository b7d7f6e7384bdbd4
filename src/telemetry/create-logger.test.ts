import { Writable } from 'node:stream'
import { WriteStream } from 'node:tty'
import fc from 'fast-check'
import { afterEach, expect, test, vi } from 'vitest'
import { createLogger } from './create-logger.ts'

function logger(format, { isTTY = false, level = 'info' } = {}) {
  const writes = []
  const stream = Object.assign(new Writable({ write: (chunk, _, done) => (writes.push(String(chunk)), done()) }), {
    isTTY,
    getColorDepth: WriteStream.prototype.getColorDepth,
  })
  return { writes, log: createLogger({ level, format, stream }) }
}

afterEach(() => vi.unstubAllEnvs())

test('writes one JSON object a line, at or above its level, without the private fields of errors', () => {
  const { writes, log } = logger('json')
  log.debug('hidden')
  log.child({ controller: 'sites' }).error({ err: Object.assign(new Error('boom'), { token: 'secret' }) }, '100% %s')
  expect(writes.map((line) => JSON.parse(line))).toEqual([
    {
      level: 'error',
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      controller: 'sites',
      err: { type: 'Error', message: 'boom', stack: expect.any(String) },
      msg: '100% %s',
    },
  ])
})

test('text is readable, and coloured only on a terminal without NO_COLOR', () => {
  const line = (isTTY, noColor) => {
    vi.stubEnv('NO_COLOR', noColor).stubEnv('FORCE_COLOR', undefined).stubEnv('CI', undefined).stubEnv('TERM', 'xterm')
    const { writes, log } = logger('text', { isTTY })
    log.warn({ object: 'a/b', why: 'two words' }, 'Slow')
    return writes[0]
  }
  expect(line(false)).toMatch(/^\d\d:\d\d:\d\d WARN  Slow object=a\/b why="two words"\n$/)
  expect(line(true)).toContain('\u001b[33m')
  expect(line(true, '1')).not.toContain('\u001b')
})

test('no text can forge a line or reach the terminal as a control', () => {
  vi.stubEnv('NO_COLOR', '1')
  const hostile = fc.string({
    unit: fc.constantFrom('a', '\n', '\r', '\u001b', '\u009b', '\u2028', '\u202e', '"', '\\', ' '),
  })
  fc.assert(
    fc.property(
      hostile,
      hostile,
      hostile,
      fc.constantFrom('level', 'time', 'msg', 'other'),
      (message, key, value, known) => {
        const { writes, log } = logger('text')
        log.child({ [key]: value }).info({ [key]: { value }, [known]: value }, message)
        expect(writes.join('')).toMatch(/^[^\p{Cc}\u2028\u202e]*\n$/u)
      },
    ),
    { seed: 1, numRuns: 500 },
  )
})

test('survives a reader that has gone away', async () => {
  const stream = new Writable({ write: (_, __, done) => done(Object.assign(new Error('broken'), { code: 'EPIPE' })) })
  const log = createLogger({ level: 'info', format: 'json', stream })
  log.info('one')
  await new Promise((resolve) => stream.once('close', resolve))
  expect(() => log.info('two')).not.toThrow()
})

test('drops lines while nobody reads, and then says how many', () => {
  const [writes, held] = [[], []]
  const stream = new Writable({ write: (chunk, _, done) => (writes.push(JSON.parse(chunk).msg), held.push(done)) })
  const log = createLogger({ level: 'info', format: 'json', stream })
  for (let i = 0; i < 100; i++) log.info('x'.repeat(100_000))
  expect(stream.writableLength).toBeLessThan(1_200_000)
  const drain = () => {
    while (held.length > 0) held.shift()()
  }
  drain()
  log.info('again')
  drain()
  expect(writes.slice(11)).toEqual(['Dropped 89 lines, because the log was not being read.', 'again'])
})
