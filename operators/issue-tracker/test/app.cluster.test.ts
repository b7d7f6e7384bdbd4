import { once } from 'node:events'
import { type IncomingMessage, request } from 'node:http'
import { text } from 'node:stream/consumers'
import type { Browser, Locator, Page } from 'playwright-core'
import { eventually, type TestOperator, testOperator } from 'setpoint/testing'
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, onTestFinished, test } from 'vitest'
import type { IssueView } from '../app/wire.ts'
import operator, { Issue } from '../src/operator.ts'
import { launchApp } from './fixtures/app.ts'
import { launchBrowser, NO_BROWSER, skipBrowser } from './fixtures/browser.ts'

let t: TestOperator
let app: ReturnType<typeof launchApp>
let url: string

/** The operator's own role lets it neither create nor delete issues, so this adds the rights that the README names. */
async function allowEditing({ cluster, namespace, operatorNamespace }: TestOperator) {
  const rights = ['--verb=get,list,watch,create,update,delete', `--resource=${Issue.plural}.${Issue.group}`]
  const account = `--serviceaccount=${operatorNamespace}:issue-tracker-controller-manager`
  await cluster.kubectl(['create', 'role', 'editor', '-n', namespace, ...rights])
  await cluster.kubectl(['create', 'rolebinding', 'editor', '-n', namespace, '--role=editor', account])
}

async function startApp(port = '0') {
  app = launchApp('main', ['--kubeconfig', t.proxy.kubeconfig, '--namespace', t.namespace, '--port', port])
  url = await app.url()
}

const put = (name: string, spec = {}) =>
  t.apply(Issue, name, { spec: { title: `About ${name}`, description: '', status: 'open', ...spec } })
const statusOf = async (name: string) => (await t.get(Issue, name)).spec.status
const remove = async (name: string) => {
  await t.delete(Issue, name)
  await t.gone(Issue, name)
}

/** Not `fetch`, which would not send another `Host`. */
async function call(method: string, path: string, body?: unknown, headers = {}, base = url) {
  const sending = request(base, { method, path, headers: { 'content-type': 'application/json', ...headers } })
  sending.end(Buffer.isBuffer(body) ? body : JSON.stringify(body))
  const [response] = (await once(sending, 'response')) as [IncomingMessage]
  return { code: response.statusCode, headers: response.headers, body: JSON.parse(await text(response)) }
}
const asSeen = async (name: string) => ({ 'if-match': (await call('GET', `/issues/${name}`)).headers.etag })

beforeAll(async () => {
  t = await testOperator(operator)
  await allowEditing(t)
  await startApp()
})
afterEach(async () => {
  for (const { metadata } of await t.list(Issue)) await remove(metadata.name)
})
afterAll(async () => {
  app?.child.kill('SIGKILL')
  await t?.close()
})

describe('the API', () => {
  test("creates, lists, changes and deletes, and the operator's own writes are no conflict", async () => {
    const created = await call('POST', '/issues', { title: 'Café menu is slow today' })
    expect(created).toMatchObject({ code: 201, body: { status: 'open', description: '' } })
    const { name, etag }: IssueView = created.body
    expect(name).toMatch(/^cafe-menu-is-\w{5}$/)
    await t.ready(Issue, name)
    expect((await call('GET', '/issues')).body).toMatchObject([{ name, etag, processedAt: expect.any(String) }])

    const changed = await call('PATCH', `/issues/${name}`, { status: 'closed' }, { 'if-match': etag })
    expect(await t.ready(Issue, name)).toMatchObject({
      metadata: { labels: { status: 'closed' } },
      spec: { title: 'Café menu is slow today', status: 'closed' },
    })
    expect((await call('DELETE', `/issues/${name}`, undefined, { 'if-match': changed.body.etag })).code).toBe(202)
    await t.gone(Issue, name)
    expect((await call('GET', `/issues/${name}`)).code).toBe(404)
  })

  test.each(['登录失败', '--- !!!', 'x'.repeat(300), `${'y'.repeat(39)} z`])(
    'finds a name for awkward title %#',
    async (title) => {
      expect(await call('POST', '/issues', { title })).toMatchObject({ code: 201, body: { title } })
    },
  )

  test('neither overwrites nor deletes a newer change or a namesake', async () => {
    await put('a')
    const seen = await asSeen('a')
    const codes = async (headers: object) => [
      (await call('PATCH', '/issues/a', { status: 'closed' }, headers)).code,
      (await call('DELETE', '/issues/a', undefined, headers)).code,
    ]
    expect(await codes({})).toEqual([428, 428])
    expect(await codes({ 'if-match': '*' })).toEqual([428, 428])
    expect((await call('POST', '/issues', { name: 'a', title: 'Another' })).code).toBe(409)
    await put('a', { description: 'Newer' })
    expect(await codes(seen)).toEqual([412, 412])
    await remove('a')
    expect(await codes(seen)).toEqual([404, 404])
    expect((await call('PATCH', '/issues/a', { status: 'closed' }, seen)).body.problems).toEqual([
      { message: 'There is no issue named a. It may have been deleted.' },
    ])
    await put('a')
    expect(await codes(seen)).toEqual([412, 412])
    const { metadata, spec } = await t.get(Issue, 'a')
    expect([metadata.deletionTimestamp, spec.title, spec.status]).toEqual([undefined, 'About a', 'open'])
  })

  test.each([
    ['PATCH', 'update', { spec: { status: 'blocked' } }, 412],
    ['DELETE', 'delete', { spec: { status: 'blocked' } }, 412],
    ['PATCH', 'update', { metadata: { labels: { team: 'web' } } }, 200],
    ['DELETE', 'delete', { metadata: { labels: { team: 'web' } } }, 202],
  ])('a %s whose %s comes just after %j gets %i', async (method, verb, patch, code) => {
    await put('a')
    await t.ready(Issue, 'a')
    const race = t.proxy.intercept(async (each) => {
      if (each.verb !== verb || each.name !== 'a') return
      race.end()
      await t.patch(Issue, 'a', patch)
    })
    const body = method === 'PATCH' ? { status: 'closed' } : undefined
    expect((await call(method, '/issues/a', body, await asSeen('a'))).code).toBe(code)
    if (code === 412) expect(await statusOf('a')).toBe('blocked')
  })

  test.each([
    [{ title: ' ' }, 'title', /^spec.title must not be empty/],
    [{ title: 'A', name: 'Not A Name' }, 'name', /RFC 1123 subdomain.*'example.com'\)$/],
    [{ title: 'A', name: 'a/b' }, 'name', /Invalid value/],
    [{ title: 7 }, 'title', /expected string/],
    [{}, 'title', /expected string/],
    [{ title: 'A', state: 'open' }, undefined, /"state"/],
    [null, undefined, /expected object/],
  ])('refuses %j, and names the field', async (sent, field, message) => {
    const { code, body } = await call('POST', '/issues', sent)
    expect([code, body.problems[0].field]).toEqual([422, field])
    expect(body.problems[0].message).toMatch(message)
  })

  test('answers HEAD as it does GET, and another method with 405 and those that are allowed', async () => {
    await put('a')
    await t.settled()
    const answer = async (method: string, path: string) => {
      const response = await fetch(url + path, { method })
      await response.body?.cancel()
      return [response.status, ...['content-type', 'content-length', 'etag'].map((name) => response.headers.get(name))]
    }
    for (const path of ['/', '/main.js', '/events', '/issues', '/issues/a', '/issues/none', '/none'])
      expect(await answer('HEAD', path)).toEqual(await answer('GET', path))
    for (const [method, path, allow] of [
      ['POST', '/', 'GET, HEAD'],
      ['OPTIONS', '/events', 'GET, HEAD'],
      ['DELETE', '/issues', 'GET, HEAD, POST'],
      ['PUT', '/issues/a', 'GET, HEAD, PATCH, DELETE'],
    ] as const)
      expect(await call(method, path)).toMatchObject({ code: 405, headers: { allow } })
    expect((await call('POST', '/none')).code).toBe(404)
  })

  test('refuses other hosts and origins, and bodies that are too large or not JSON', async () => {
    const { host, port } = new URL(url)
    const post = async (headers: object, body: unknown = { title: 'A' }) =>
      (await call('POST', '/issues', body, headers)).code
    for (const other of ['example.com', `localhost.example.com:${port}`, `127.0.0.1.example.com:${port}`]) {
      expect(await post({ host: other, origin: `http://${other}` })).toBe(403)
      for (const path of ['/', '/issues', '/events'])
        expect((await call('GET', path, undefined, { host: other })).code).toBe(403)
    }
    for (const origin of ['https://example.com', 'null', 'http://127.0.0.1', `https://${host}`])
      expect(await post({ origin })).toBe(403)
    expect(await post({ 'content-type': 'text/plain' })).toBe(415)
    expect(await post({}, Buffer.from('{"title":'))).toBe(400)
    expect(await post({}, Buffer.from('{"title":"é"}', 'latin1'))).toBe(400)
    const large = { title: 'A', description: 'x'.repeat(4_000_000) }
    expect([await post({}, large), await post({ 'transfer-encoding': 'chunked' }, large)]).toEqual([413, 413])
    for (const path of ['/issues/..', '/issues/a%2Fb', '/../main.js']) expect((await call('GET', path)).code).toBe(404)
    expect(await t.list(Issue)).toEqual([])
    expect(await post({ host: `localhost:${port}`, origin: `http://localhost:${port}` })).toBe(201)
  })

  test('says what is wrong with a flag or a port, in one line', async () => {
    const flags = (port: string) => ['--kubeconfig', t.proxy.kubeconfig, '--port', port]
    const [wrong, taken] = [
      await launchApp('main', flags('web')).ended,
      await launchApp('main', flags(new URL(url).port)).ended,
    ]
    expect(wrong).toEqual({ code: 1, output: expect.stringMatching(/^error: --port is "web".*\n$/) })
    expect(taken).toEqual({ code: 1, output: expect.stringMatching(/^error: .*already in use.*--port.*\n$/) })
  })
})

if (skipBrowser) console.warn(NO_BROWSER)

describe.skipIf(skipBrowser)('the page', () => {
  let browser: Browser
  let page: Page
  const complaints: string[] = []
  const row = (name: string) => page.getByRole('listitem', { name, exact: true })
  const button = (name: string, label: string) => row(name).getByRole('button', { name: label, exact: true })
  const shows = (locator: Locator, content: string | RegExp) => locator.filter({ hasText: content }).waitFor()
  const hasFocus = (locator: Locator) => locator.evaluate((element) => element === document.activeElement)
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key)
  }
  const problemOf = async (input: Locator) => {
    await input.and(page.locator('[aria-invalid=true]')).waitFor()
    return page.locator(`#${await input.getAttribute('aria-describedby')}`).innerText()
  }

  beforeAll(async () => {
    browser = await launchBrowser()
    page = await browser.newPage()
    page.on('pageerror', (error) => complaints.push(error.message))
    page.on('console', (line) => line.text().startsWith('Failed to load resource') || complaints.push(line.text()))
  })
  beforeEach(async () => {
    await page.goto(url)
    await shows(page.locator('#feed'), 'Live')
  })
  afterEach(() => expect(complaints.splice(0)).toEqual([]))
  afterAll(() => browser?.close())

  test.each([390, 1280])('creates, changes and deletes by keyboard alone at %i px', async (width) => {
    await page.setViewportSize({ width, height: 720 })
    await page.getByText('No issues yet').waitFor()
    await press('Tab')
    await page.keyboard.type('It crashes')
    await press('Tab')
    await page.keyboard.type('Every\ntime')
    await press('Tab')
    await page.keyboard.type('crash\n')
    await shows(row('crash'), 'It crashes')
    expect((await t.get(Issue, 'crash')).spec).toEqual({
      title: 'It crashes',
      description: 'Every\ntime',
      status: 'open',
    })
    await eventually(async () => (await page.getByLabel('Title').inputValue()) === '')

    await press('Tab', 'Tab', 'Enter')
    await button('crash', 'Reopen').waitFor()
    expect(await statusOf('crash')).toBe('closed')
    await press('Tab', 'Enter')
    await page.keyboard.type('needs review\n')
    await shows(row('crash').locator('.status'), 'needs review')
    await eventually(() => hasFocus(button('crash', 'Status…')))

    await press('Tab', 'Enter', 'Escape')
    expect(await hasFocus(button('crash', 'Delete…'))).toBe(true)
    await press('Enter', 'Shift+Tab', 'Enter')
    await row('crash').waitFor({ state: 'detached' })
    expect(await t.list(Issue)).toEqual([])
    expect(await hasFocus(page.getByRole('heading', { name: 'Issues' }))).toBe(true)
  })

  test("shows admission's and the schema's refusals beside their fields, and keeps what was typed", async () => {
    await put('taken')
    const [title, name] = [page.getByLabel('Title'), page.getByRole('textbox', { name: 'Name' })]
    const create = () => page.getByRole('button', { name: 'Create issue' }).click()
    await page.getByLabel('Description').fill('Long thought about')
    await create()
    expect(await problemOf(title)).toBe('spec.title must not be empty or only white space. Give the issue a title.')
    expect(await hasFocus(title)).toBe(true)
    await title.fill('A title')
    await name.fill('Not A Name')
    await create()
    expect(await problemOf(name)).toContain('RFC 1123')
    expect(await title.getAttribute('aria-invalid')).toBe('false')
    await name.fill('taken')
    await create()
    expect(await problemOf(name)).toContain('Another issue has this name')
    expect(await page.getByLabel('Description').inputValue()).toBe('Long thought about')
  })

  test("follows kubectl without taking the focus or typed text, and saves over no one's change unseen", async () => {
    await put('a')
    await page.getByLabel('Title').fill('Half a th')
    await button('a', 'Status…').click()
    await page.keyboard.type('blo')
    await put('b')
    await t.cluster.kubectl([
      'patch',
      'issue',
      'a',
      '-n',
      t.namespace,
      '--type=merge',
      '-p={"spec":{"status":"closed"}}',
    ])
    await shows(row('a').locator('.status'), 'closed')
    await shows(page.locator('#count'), '1 to do, 1 closed')
    await remove('b')
    await row('b').waitFor({ state: 'detached' })

    await page.keyboard.type('cked\n')
    await shows(row('a').getByRole('alert'), 'changed or replaced')
    expect(await statusOf('a')).toBe('closed')
    await press('Enter')
    await shows(row('a').locator('.status'), 'blocked')
    expect(await page.getByLabel('Title').inputValue()).toBe('Half a th')
  })

  test('keeps the row of a deleted issue while it is in use, and spares its namesake', async () => {
    await put('a', { title: 'First' })
    await button('a', 'Delete…').click()
    await remove('a')
    await put('a', { title: 'Second' })
    const first = row('a').filter({ hasText: 'First' })
    await shows(row('a'), 'Second')
    await shows(first, 'has been deleted')
    await press('Shift+Tab', 'Enter')
    await shows(first.getByRole('alert'), 'changed or replaced')
    await page.getByLabel('Title').focus()
    await first.waitFor({ state: 'detached' })
    expect((await t.get(Issue, 'a')).metadata.deletionTimestamp).toBeUndefined()
  })

  test('sends a form once, and keeps what is typed while it is on its way', async () => {
    const held = t.proxy.holdResponse({ verb: 'create', resource: 'issues' })
    await page.getByLabel('Title').pressSequentially('One\n\n')
    await held.reached
    await page.getByLabel('Title').fill('Two')
    held.end()
    await shows(page.getByRole('status'), 'Created One')
    expect(await page.getByLabel('Title').inputValue()).toBe('Two')
    expect(await t.list(Issue)).toHaveLength(1)
  })

  test('shows any text as text, within the width of the screen', async () => {
    const markup = `<b id="bold">no</b><img src=x>&amp; \u202e${'W'.repeat(200)}`
    const name = 'n'.repeat(200)
    await put(name, { title: markup, description: `${markup}\n\ndata: {}\n\n`, status: markup })
    await button(name, 'Status…').click()
    for (const part of ['.title', '.status']) expect(await row(name).locator(part).textContent()).toBe(markup)
    expect(await row(name).locator('.description').textContent()).toBe(`${markup}\n\ndata: {}\n\n`)
    expect(await page.locator('main :is(b, img)').count()).toBe(0)
    for (const width of [390, 1280]) {
      await page.setViewportSize({ width, height: 720 })
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width)
    }
    const policy = (await fetch(url)).headers.get('content-security-policy')
    expect(policy).toMatch(/^default-src 'none'; script-src 'self';.*frame-ancestors 'none'.*trusted-types 'none'$/)
  })

  test('keeps a very long issue within one screen, and names a title that cannot be seen', async () => {
    await page.setViewportSize({ width: 390, height: 720 })
    const long = 'many words '.repeat(500)
    await put('long', { title: long, description: long, status: long })
    await put('unseen', { title: '\u200b', status: '\u2060' })
    await shows(row('unseen'), /\(no title\).*\(no status\)/s)
    expect((await row('long').boundingBox())?.height).toBeLessThan(720)
  })

  test('a double click on Close does not reopen the issue', async () => {
    await put('a')
    await button('a', 'Close').click()
    await button('a', 'Reopen').waitFor()
    const form = row('a').locator('.actions[aria-busy=false]')
    await form.waitFor()
    const sent: string[] = []
    await page.route('**/issues/a', (route) => (sent.push(route.request().method()), route.continue()))
    onTestFinished(() => page.unrouteAll())
    await page.mouse.down({ clickCount: 2 })
    await page.mouse.up({ clickCount: 2 })
    await form.waitFor()
    expect([sent, await statusOf('a')]).toEqual([[], 'closed'])
  })

  test('says when the cluster is out of reach, and then catches up with all that it missed', async () => {
    await Promise.all([put('a'), put('b')])
    await Promise.all([row('a').waitFor(), row('b').waitFor()])
    await t.settled()
    const outage = t.proxy.refuse()
    onTestFinished(() => outage.end())
    t.proxy.reset()
    await shows(page.locator('#stale'), /may be out of date.*Cannot (list|watch)/)
    await button('a', 'Close').click()
    await shows(row('a').getByRole('alert'), 'Cannot get')
    await Promise.all([put('a', { status: 'blocked' }), put('c'), t.delete(Issue, 'b')])
    // The operator is cut off as well, so it cannot remove its finalizer.
    await t.patch(Issue, 'b', { metadata: { finalizers: null } })
    outage.end()
    await row('c').waitFor()
    expect((await page.locator('li .status').allInnerTexts()).sort()).toEqual(['blocked', 'open'])
    expect([await page.locator('#feed').innerText(), await page.locator('#stale').isVisible()]).toEqual(['Live', false])
  })

  test('says when the app has gone silent or stopped, and recovers', async () => {
    await page.clock.install()
    await page.reload()
    await shows(page.locator('#feed'), 'Live')
    await page.getByLabel('Title').fill('Still here')
    app.child.kill('SIGSTOP')
    try {
      await page.clock.fastForward(15_000)
      await shows(page.locator('#stale'), 'The app does not answer')
    } finally {
      app.child.kill('SIGCONT')
    }
    await shows(page.locator('#feed'), 'Live')

    app.child.kill('SIGTERM')
    expect(await app.ended).toEqual({ code: 0, output: `Issue tracker: ${url}\n` })
    await shows(page.locator('#feed'), 'Stale')
    await put('meanwhile')
    await startApp(new URL(url).port)
    await row('meanwhile').waitFor()
    expect(await page.getByLabel('Title').inputValue()).toBe('Still here')
  })

  test('while the operator is down, says why nothing is saved and that a deletion waits', async () => {
    await put('a')
    await t.ready(Issue, 'a')
    await t.stop()
    try {
      await button('a', 'Close').click()
      await shows(row('a').getByRole('alert'), 'Is the operator running?')
      await button('a', 'Delete…').click()
      await button('a', 'Delete').click()
      await shows(row('a'), 'Being deleted')
    } finally {
      await t.start()
    }
    await row('a').waitFor({ state: 'detached' })
  })
})

test('with the operator embedded, one process does it all, and exits by itself after stop()', async () => {
  // The kit only installs the operator. The program runs it, as that installation's ServiceAccount.
  const own = await testOperator(operator, { start: false })
  onTestFinished(() => own.close())
  await allowEditing(own)
  const account = { name: 'issue-tracker-controller-manager', namespace: own.operatorNamespace }
  const env = { KUBECONFIG: await own.cluster.kubeconfigFor(account), WEBHOOK_URL: 'https://127.0.0.1:0' }
  const embedded = launchApp('embedded', ['--namespace', own.namespace, '--port', '0'], env)
  onTestFinished(() => void embedded.child.kill('SIGKILL'))
  const base = await embedded.url()

  expect((await call('POST', '/issues', { title: ' ' }, {}, base)).code).toBe(422)
  const { body } = await call('POST', '/issues', { name: 'a', title: 'First' }, {}, base)
  await eventually(async () => expect((await own.get(Issue, 'a')).status?.processedTimestamp).toBeDefined())
  await call('DELETE', '/issues/a', undefined, { 'if-match': body.etag }, base)
  await eventually(async () => (await own.list(Issue)).length === 0)

  embedded.child.kill('SIGTERM')
  // Shorter than any timer that the operator sets, so that one left behind is not simply waited out.
  await eventually(() => embedded.child.exitCode !== null, { timeout: '8s' })
  expect(embedded.child.exitCode).toBe(0)
})
