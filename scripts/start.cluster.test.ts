import { existsSync } from 'node:fs'
import { expect, test } from 'vitest'
import { freshClone, QUICK_NPM } from '../src/cli/fixtures/clone.ts'
import { descendantsOf, launch, succeed, survivors } from '../src/cli/fixtures/command.ts'
import { eventually } from '../src/testing/eventually.ts'

test(
  'in a fresh clone, npm start runs both operators and the app, and Ctrl-C leaves nothing behind',
  { timeout: 900_000 },
  async ({ onTestFinished }) => {
    const cwd = await freshClone()
    // A process group of its own, as under a terminal.
    const start = launch('npm', ['start'], { cwd, env: QUICK_NPM, detached: true })
    const pressCtrlC = () => void process.kill(-Number(start.child.pid), 'SIGINT')
    const hasEnded = () => start.child.exitCode !== null || start.child.signalCode !== null
    onTestFinished(() => (hasEnded() ? undefined : pressCtrlC()))
    await eventually(() => hasEnded() || start.seen.all.includes('Ctrl-C stops'), { timeout: '10m' })

    await start.says(/^Monocle \S+ is Ready\.$/m)
    await start.says(/^Issue \S+ is Ready\.$/m)
    expect(start.seen.all).not.toMatch(/^(error|warning):/m)
    expect(start.seen.stdout).toContain('Pods are simulated')
    expect(start.seen.stdout.match(/^Inspector of \S+: http:\/\/127.0.0.1:\d+/gm)).toHaveLength(2)
    const [pasted, kubeconfig] = /^export KUBECONFIG=(.+)\n(kubectl .*\n)+/m.exec(start.seen.stdout)
    expect(await succeed('sh', ['-ec', pasted], { env: { HOME: `${kubeconfig}.home` } })).toMatch(
      /^statefulset.apps\/\S+-elastic +1\/1/m,
    )

    const [, app] = await start.says(/^Issue tracker: (http:\/\/127.0.0.1:\d+)\n/m)
    expect(await (await fetch(app)).text()).toContain('<h1>Issue tracker</h1>')
    const issues = await (await fetch(`${app}/issues`)).json()
    expect(issues.map(({ name }) => name)).toEqual(['dark-theme', 'footer-typo', 'login-loop'])

    const descendants = await descendantsOf(start.child.pid)
    expect(await survivors(descendants)).toContain('kube-apiserver')
    pressCtrlC()
    await start.done
    await eventually(async () => expect(await survivors(descendants)).toEqual([]))
    expect(existsSync(kubeconfig)).toBe(false)
    expect(await succeed('git', ['status', '--porcelain'], { cwd })).toBe('')
  },
)
