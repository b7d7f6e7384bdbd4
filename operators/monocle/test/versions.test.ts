import { expect, test } from 'vitest'
import { isOlder, newest, tagOf, versionOf } from '../src/versions.ts'

test.each([
  ['quay.io/change-metrics/monocle:1.11.2', '1.11.2', '1.11.2'],
  ['mirror:5000/monocle:v1.9.0-patched', 'v1.9.0-patched', '1.9.0'],
  ['mirror:5000/monocle', 'latest', undefined],
  ['monocle:1.11@sha256:0123456789abcdef', '1.11', '1.11'],
  ['monocle@sha256:0123456789abcdef', 'sha256:0123456789ab', undefined],
  ['monocle:4251234', '4251234', undefined],
])('reads the tag and the version of %s', (image, tag, version) => {
  expect([tagOf(image), versionOf(image)]).toEqual([tag, version])
})

test('orders versions by number, and cannot order a floating one or none', () => {
  expect([isOlder('1.9.0', '1.11.2'), isOlder('1.11.2', '2.0.0'), isOlder('1.10', '1.11.2')]).toEqual([
    true,
    true,
    true,
  ])
  for (const version of ['1.11.2', '1.12.0', '1.11', undefined]) expect(isOlder(version, '1.11.2')).toBe(false)
  expect(newest([undefined, '1.9.0', '1.11.0', undefined, '1.10.3'])).toBe('1.11.0')
})
