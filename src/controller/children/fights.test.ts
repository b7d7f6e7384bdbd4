import { expect, test } from 'vitest'
import { ConfigMap } from '../../kinds/index.ts'
import { Fights } from './fights.ts'

const key = { namespace: 'ns', name: 'c' }
const changed = (...fields) => ({ cause: 'changed', fields, hash: 'h' })

/** Plays rounds `gap` milliseconds after the last, or when their pause ends. Gives each one's wait and warning. */
function play(rounds, gap = 0) {
  const [state, clock] = [{}, { time: 0, now: () => clock.time }]
  return rounds.map((round) => {
    clock.time += gap
    const fights = new Fights(state, [], clock)
    const waited = fights.pauseBefore(ConfigMap, key, round)?.retryAfter ?? 0
    clock.time += waited
    fights.count(ConfigMap, key, round, 'argo')
    return { waited, fields: fights.found[0]?.fields }
  })
}

test('three rounds are free, and then the pause doubles up to five minutes', () => {
  const waits = play(Array(13).fill(changed('data.a'))).map(({ waited }) => waited / 1000)
  expect(waits).toEqual([0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300])
})

test('a slow fight is named and not delayed, and edits that are far apart or to other fields are none', () => {
  const named = { waited: 0, fields: ['data.a'] }
  expect(play(Array(4).fill(changed('data.a')), 180_000).slice(1)).toEqual([{ waited: 0 }, named, named])
  expect(play(Array(9).fill(changed('data.a')), 3_600_000)).toEqual(Array(9).fill({ waited: 0 }))
  expect(play('abcdef'.split('').map((field) => changed(field)))).toEqual(Array(6).fill({ waited: 0 }))
})

test('only the fields that were fought over are named', () => {
  expect(play([changed('a'), changed('a'), changed('b', 'a')]).at(-1).fields).toEqual(['a'])
  const named = (fields) => play(fields.split('').map((field) => changed(field))).map((round) => round.fields?.join())
  expect(named('aabc')).toEqual([undefined, undefined, 'a', undefined])
  expect(named('abca')).toEqual([undefined, undefined, undefined, 'a'])
})

test('each manager is named only for the fields that it took', () => {
  const [state, clock] = [{}, { now: () => 0 }]
  const named = (takenBy, ...removed) => {
    const fights = new Fights(state, [], clock)
    const round = { ...changed(...Object.keys(takenBy), ...removed), takenBy: new Map(Object.entries(takenBy)) }
    fights.count(ConfigMap, key, round, undefined)
    return fights.found.map(({ against, fields }) => `${against}: ${fields.join()}`)
  }
  expect([named({ a: 'argo' }), named({}, 'b'), named({}, 'b')]).toEqual([[], [], ['unknown: b']])
  expect(named({ b: 'hpa' })).toEqual(['hpa: b'])
  expect(named({ a: 'argo', b: 'hpa' })).toEqual(['argo: a', 'hpa: b'])
})

test('a rollout in slow steps is never held up', () => {
  const step = { cause: 'unstable', fields: ['spec.replicas'], hash: 'h' }
  expect(play(Array(50).fill(step), 6000)).toEqual(Array(50).fill({ waited: 0 }))
})
