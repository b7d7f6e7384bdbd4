import { expect, test } from 'vitest'
import { choosePlatforms } from './platforms.ts'

const NODE = ['linux/amd64', 'linux/arm/v7', 'linux/arm64/v8']
const choose = (choice) => choosePlatforms({ base: 'node', offered: NODE, push: true, arch: 'x64', ...choice })

test.each([
  [{}, ['linux/amd64', 'linux/arm64']],
  [{ arch: 'arm64' }, ['linux/arm64', 'linux/amd64']],
  [{ push: false }, ['linux/amd64']],
  [{ push: false, arch: 'arm64' }, ['linux/arm64']],
  [{ flag: 'linux/arm/v7, linux/amd64,linux/amd64' }, ['linux/arm/v7', 'linux/amd64']],
  [{ flag: 'linux/arm64', offered: [] }, ['linux/arm64']],
])('%j builds %j', (choice, platforms) => {
  expect(choose(choice)).toEqual({ platforms })
})

test.each([
  [{ offered: ['linux/amd64'] }, ['linux/amd64'], 'on linux/arm64, since its base node is only for linux/amd64'],
  [{ offered: ['linux/amd64'], arch: 'arm64', push: false }, ['linux/amd64'], 'on linux/arm64'],
  [{ offered: [] }, ['linux/amd64'], 'does not name its platform'],
])('%j builds what the base allows, and says so', (choice, platforms, warning) => {
  expect(choose(choice)).toEqual({ platforms, warning: expect.stringContaining(warning) })
})

test.each([
  [{ flag: 'arm64' }, '--platform must be'],
  [{ flag: 'linux/amd64,' }, '--platform must be'],
  [{ flag: 'linux/amd64,linux/arm64', push: false }, 'Add --push'],
  [{ flag: 'linux/arm', offered: ['linux/arm64/v8'] }, 'Cannot build for linux/arm:'],
  [{ flag: 'linux/amd64,linux/arm64', offered: [] }, 'does not name its platform'],
])('%j is refused', (choice, message) => {
  expect(() => choose(choice)).toThrow(message)
})
