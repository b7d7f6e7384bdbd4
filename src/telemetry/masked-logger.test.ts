import { expect, test, vi } from 'vitest'
import { Masker } from '../resource/secrets.ts'
import { recordingLogger } from '../testing/operator-under-test.ts'
import { createLogger } from './create-logger.ts'
import { handlerLogger, operatorLogger } from './masked-logger.ts'

function knowing(value) {
  const masker = new Masker()
  masker.add({ stringData: { value } })
  return masker
}

test("masks a handler's message, fields and errors, and never the fields that say what the line is about", () => {
  const [lines, masker] = [[], knowing('orders-db')]
  const root = operatorLogger(recordingLogger(lines), masker).child({ controller: 'orders-db' })
  const log = handlerLogger(root, masker, { name: 'orders-db' }).child({ bound: 'orders-db' })
  log.info({ deep: ['orders-db'], err: new Error('a', { cause: new Error('orders-db') }) }, 'orders-db')
  root.warn({ namespace: 'orders-db', other: 'orders-db' }, 'orders-db')
  expect(lines).toMatchObject([
    { controller: 'orders-db', name: 'orders-db', bound: '(masked)', deep: ['(masked)'], err: { cause: '(masked)' } },
    { controller: 'orders-db', namespace: 'orders-db', other: '(masked)', message: '(masked)' },
  ])
  expect(lines[0].message).toBe('(masked)')
})

test('does no work for a level that is off', () => {
  const masker = knowing('hunter2')
  const mask = vi.spyOn(masker, 'mask')
  const root = operatorLogger(createLogger({ level: 'info', format: 'json' }), masker)
  handlerLogger(root.child({ controller: 'a' }), masker).debug({ field: 'hunter2' }, 'hunter2')
  expect(mask).not.toHaveBeenCalled()
})

test("an embedding program's logger that throws fails nothing", () => {
  const info = vi.fn(() => {
    throw new Error('EPIPE')
  })
  expect(() => operatorLogger({ info }, new Masker()).info('Started.')).not.toThrow()
  expect(info).toHaveBeenCalledWith('Started.')
})
