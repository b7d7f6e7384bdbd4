import fc from 'fast-check'
import { expect, test } from 'vitest'
import { TerminalError } from '../resource/errors.ts'
import { lastRun, nextRun, scheduleProblem } from './schedule.ts'

const at = (text: string) => new Date(`${text}Z`)
const MINUTE = 60_000

function runs(schedule: string, from: string, count: number, options = {}) {
  let time = at(from)
  return Array.from({ length: count }, () => (time = nextRun(schedule, time, options)).toJSON().slice(5, 16)).join(' ')
}

// 1 January 2027 is a Friday.
test.each([
  ['5/20 * * * *', '01-01T00:05 01-01T00:25 01-01T00:45'],
  ['10-40/25,59 0 * * *', '01-01T00:10 01-01T00:35 01-01T00:59'],
  [' 0\t0  ? FEB-mar Sun ', '02-07T00:00 02-14T00:00 02-21T00:00'],
  ['? ? ? ? ?', '01-01T00:01 01-01T00:02 01-01T00:03'],
  ['0 0 5 * mon', '01-04T00:00 01-05T00:00 01-11T00:00'],
  ['0 0 */2 * mon', '01-03T00:00 01-04T00:00 01-05T00:00'],
  ['0 0 */1 * mon', '01-04T00:00 01-11T00:00 01-18T00:00'],
  ['0 0 1-31 * mon', '01-02T00:00 01-03T00:00 01-04T00:00'],
  ['0 0 5 * 0-6', '01-02T00:00 01-03T00:00 01-04T00:00'],
  ['0 0 * * 1/3', '01-04T00:00 01-07T00:00 01-11T00:00'],
  ['*/90 * * * *', '01-01T01:00 01-01T02:00 01-01T03:00'],
  ['0 0 31 * *', '01-31T00:00 03-31T00:00 05-31T00:00'],
  ['0 0 1,31 * *', '01-31T00:00 02-01T00:00 03-01T00:00'],
  ['@weekly', '01-03T00:00 01-10T00:00 01-17T00:00'],
])('reads %j as a CronJob does', (schedule, expected) => {
  expect(runs(schedule, '2027-01-01T00:00', 3)).toBe(expected)
})

test('@every counts from the last run', () => {
  const since = at('2027-01-01T00:07:00.900')
  expect(runs('@every 1h30m', '2027-01-01T00:00', 2, { since })).toBe('01-01T01:37 01-01T03:07')
  expect(lastRun('@every 1h30m', at('2027-01-01T04:00'), { since })).toEqual(at('2027-01-01T03:07'))
})

test.each([
  ['', 'it needs 5 fields'],
  ['0 0 0 * * *', 'and has 6'],
  ['60 * * * *', 'the minute must be from 0 to 59'],
  ['0 0 * * 7', 'the day of the week must be from 0 to 6'],
  ['0 0 L * *', 'the day of the month must be'],
  ['0 0 * * 1#2', 'is not *, a value or a range'],
  ['*/0 * * * *', 'is not *, a value or a range'],
  [', * * * *', 'the minute is empty'],
  ['0 22-2 * * *', 'runs backwards'],
  ['0 0 30 2 *', 'no such day'],
  ['@reboot', 'use one of @yearly'],
  ['@every 1d', 'a duration such as'],
  [`@every ${'1'.repeat(900)}`, 'a duration such as'],
  ['CRON_TZ=UTC 0 0 * * *', 'give the time zone apart'],
  ['1,'.repeat(600), 'longer than 1000'],
])('refuses the schedule %#', (schedule, problem) => {
  expect(scheduleProblem(schedule)).toContain(problem)
  expect(() => lastRun(schedule, new Date())).toThrow(TerminalError)
})

test.each(['Mars/Olympus', 'Local', ''])('refuses the time zone %j', (timeZone) => {
  expect(() => nextRun('@daily', new Date(), { timeZone })).toThrow(TerminalError)
  expect(scheduleProblem('@every 1h', { timeZone })).toContain(`There is no time zone "${timeZone}"`)
})

test.each([
  ['30 2 * * *', 'America/New_York', '2027-03-13T00:00', '03-13T07:30 03-14T07:00 03-15T06:30'],
  ['30 1 * * *', 'America/New_York', '2027-11-06T00:00', '11-06T05:30 11-07T05:30 11-08T06:30'],
  ['30 2 * * *', 'Europe/Paris', '2027-10-30T00:00', '10-30T00:30 10-31T00:30 11-01T01:30'],
  ['0 * * * *', 'America/New_York', '2027-11-07T04:30', '11-07T05:00 11-07T06:00 11-07T07:00'],
  ['30 * * * *', 'America/New_York', '2027-03-14T06:00', '03-14T06:30 03-14T07:30 03-14T08:30'],
  ['@daily', 'America/Santiago', '2027-09-04T00:00', '09-04T04:00 09-05T04:00 09-06T03:00'],
  ['15 2 * * *', 'Australia/Lord_Howe', '2027-10-01T00:00', '10-01T15:45 10-02T15:30 10-03T15:15'],
])('neither loses nor doubles %j when the clocks change in %s', (schedule, timeZone, from, expected) => {
  expect(runs(schedule, from, 3, { timeZone })).toBe(expected)
})

test('finds the latest of decades of missed runs, and none that is not after the last', () => {
  const now = at('2027-06-01T12:00:30')
  expect(lastRun('* * * * *', now)).toEqual(at('2027-06-01T12:00'))
  expect(lastRun('0 0 29 2 *', now, { timeZone: 'Asia/Kolkata' })).toEqual(at('2024-02-28T18:30'))
  expect(lastRun('0 12 * * *', at('2027-06-01T12:00'))).toEqual(at('2027-06-01T12:00'))
  expect(lastRun('0 12 * * *', now, { since: at('2027-06-01T12:00') })).toBeUndefined()
})

test('around a change of the clocks, the runs are the same from wherever they are looked for', () => {
  const changes = fc.constantFrom(
    ['America/New_York', '2027-03-14T07:00'],
    ['America/New_York', '2027-11-07T06:00'],
    ['Europe/Paris', '2027-10-31T01:00'],
    ['Australia/Lord_Howe', '2027-04-03T15:00'],
    ['America/Santiago', '2027-04-04T03:00'],
  )
  const [minutes, hours] = [fc.constantFrom('0', '45', '*/20'), fc.constantFrom('*', '1', '2', '23', '1-3', '*/2')]
  const offset = fc.integer({ min: -90 * MINUTE, max: 90 * MINUTE })
  const property = fc.property(changes, minutes, hours, offset, ([timeZone, change], minute, hour, offset) => {
    const [schedule, now] = [`${minute} ${hour} * * *`, new Date(+at(change) + offset)]
    const options = { timeZone, since: new Date(+at(change) - 180 * MINUTE) }
    let [last, next] = [undefined, nextRun(schedule, options.since, options)]
    while (next <= now) {
      ;[last, next] = [next, nextRun(schedule, next, options)]
      expect(+next).toBeGreaterThan(+last)
    }
    expect([lastRun(schedule, now, options), nextRun(schedule, now, options)]).toEqual([last, next])
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})
