import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { bundle } from '../cli/bundle.ts'
import { launch, put, tempFolder } from '../cli/fixtures/command.ts'
import { launchBrowser, NO_BROWSER, skipBrowser } from './fixtures/browser.ts'
import { runSites, Site, TOKEN } from './fixtures/sites.ts'

const MARKUP = '<img src=x onerror="document.title=1"><b id="bold">no</b>'

if (skipBrowser) console.warn(NO_BROWSER)

describe.skipIf(skipBrowser)('the page', () => {
  let browser, page, t, url
  const complaints = []
  const requests = []
  const texts = (selector) => page.locator(selector).allInnerTexts()
  const focused = () => page.evaluate(() => document.activeElement.textContent)
  const names = async () => (await texts('tbody a')).map((key) => key.split('/')[1])
  const open = async (fragment = '') => {
    await page.goto('about:blank')
    await page.goto(`${url}/#${fragment}`)
    await page.locator('.panel').first().waitFor()
  }
  const openSite = (name) => open(`controller=site&key=${t.namespace}/${name}`)

  beforeAll(async () => {
    ;[browser, t] = await Promise.all([launchBrowser(), runSites()])
    url = t.operator.urls.inspector
    page = await browser.newPage()
    page.on('pageerror', (error) => complaints.push(error.message))
    page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()))
    page.on('request', (request) => requests.push(request.url()))
    await t.apply(Site, 'blog', { spec: { mode: 'full', text: 'one' } })
    await t.apply(Site, 'wiki', { spec: { mode: 'stall', text: 'No such theme.' } })
    await t.apply(Site, 'zoo', { spec: { mode: 'fail', text: MARKUP } })
    await t.ready(Site, 'blog')
    await t.settled()
  })
  afterAll(() => Promise.all([browser?.close(), t?.close()]))

  test('lists failing objects first, beside the queues and watches', async () => {
    await open()
    expect(await names()).toEqual(['zoo', 'wiki', 'blog', 'blog-home'])
    expect(await texts('tbody .status')).toEqual(['failing', 'stalled', 'ready', 'ready'])
    expect(await page.getByRole('region', { name: 'Queues' }).innerText()).toMatch(/site\s+0 queued/)
    expect(await page.getByRole('region', { name: 'Watches' }).innerText()).toMatch(/deployments\.apps\s+1/)
    await page.getByRole('link', { name: 'stalled 1' }).click()
    await expect.poll(names).toEqual(['wiki'])
  })

  test('searches, opens an object and comes back by keyboard alone', async () => {
    await open()
    await page.keyboard.type('/blog')
    await expect.poll(names).toEqual(['blog', 'blog-home'])
    await page.keyboard.press('ArrowDown')
    await expect.poll(focused).toBe(`${t.namespace}/blog`)
    for (const key of ['j', 'Enter']) await page.keyboard.press(key)
    await expect.poll(() => texts('h1')).toEqual([`Page ${t.namespace}/blog-home`])
    for (const key of ['j', 'Enter']) await page.keyboard.press(key)
    expect(await focused()).toContain('Created')
    expect(await page.evaluate(() => document.activeElement.parentElement.open)).toBe(false)
    await page.keyboard.press('Escape')
    await expect.poll(focused).toBe(`${t.namespace}/blog-home`)
    expect(await page.getByRole('searchbox').inputValue()).toBe('blog')
  })

  test("draws children, the objects that it uses, and its children's children", async () => {
    await openSite('blog')
    expect((await texts('.panel > .tree > li > .node')).map((text) => text.replace(/\s+/g, ' '))).toEqual([
      'ConfigMap blog ready',
      'Deployment blog ready 2/2 ready',
      'Page blog-home ready',
      'Secret blog ready',
      'Secret shared used ready',
    ])
    expect(await texts('.tree .tree .named')).toEqual(['ConfigMap blog-home'])
    expect(await page.content()).not.toContain(TOKEN)
  })

  test('adds a reconcile as it happens, with its trigger, diff and skips, and keeps the focus', async () => {
    await openSite('blog')
    await page.keyboard.press('j')
    await t.patch(Site, 'blog', { spec: { text: 'two' } })
    const entry = page.locator('.entry', { hasText: 'Changed spec.text' })
    await entry.waitFor()
    expect(await focused()).toBe('Page blog-home')
    expect((await entry.innerText()).replace(/\s+/g, ' ')).toMatch(
      /\d m?s Trigger Changed spec\.text .*updated ?ConfigMap blog .*data\.text one two .*Skipped .*Deployment blog/,
    )
  })

  test('hides quiet runs when asked', async () => {
    await openSite('blog')
    const shown = () => page.locator('.entry:visible', { hasText: 'no writes' }).count()
    for (const line of await page.locator('.effects > summary').all()) await line.click()
    expect(await shown()).toBeGreaterThan(0)
    await page.getByLabel('Only writes and errors').press('Space')
    expect(await shown()).toBe(0)
  })

  test('shows an error as text, with the next retry', async () => {
    await openSite('zoo')
    expect(await texts('.said')).toEqual([MARKUP])
    expect(await page.locator('.entry[open]').innerText()).toMatch(/Retry after \d+ s/)
    expect(await page.locator('img, #bold').count()).toBe(0)
  })

  test('follows the light or dark setting', async () => {
    const background = async (colorScheme) => {
      await page.emulateMedia({ colorScheme })
      return page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)))
    }
    expect(await background('dark')).toBeLessThan(40)
    expect(await background('light')).toBeGreaterThan(220)
  })

  test('says which watches are down, and why', async () => {
    await open()
    const refusal = t.proxy.refuse()
    t.proxy.reset()
    await expect
      .poll(() => page.getByRole('region', { name: 'Watches' }).innerText())
      .toMatch(/deployments\.apps\s+down/)
    expect(await texts('.banner.bad')).not.toEqual([])
    refusal.end()
    await expect.poll(() => texts('.banner.bad')).toEqual([])
  })

  test('has asked nothing of another origin, and broken none of its own policy', () => {
    expect(new Set(requests.map((url) => new URL(url).origin))).toEqual(new Set([url]))
    expect(complaints).toEqual([])
  })

  test('says when the operator is away, and carries on with its single-file bundle on the same port', async () => {
    await open()
    const address = new URL(url).host
    const entry = `export { default } from ${JSON.stringify(`${import.meta.dirname}/fixtures/operator.ts`)}`
    const folder = tempFolder({ 'src/operator.ts': entry })
    put(folder, { 'operator.mjs': await bundle(folder) })
    await t.stop()
    await expect.poll(() => texts('#connection')).toEqual(['offline'])
    const flags = {
      kubeconfig: t.proxy.kubeconfig,
      namespace: t.namespace,
      'inspector-bind-address': address,
      'metrics-bind-address': '0',
      'health-probe-bind-address': '0',
    }
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`)
    const program = launch(process.execPath, ['operator.mjs', ...args], { cwd: folder })
    await expect.poll(() => texts('#connection')).toEqual(['live'])
    await openSite('zoo')
    await expect.poll(() => texts('.why')).toEqual(['First look by this replica'])
    await program.stop()
  })
})
