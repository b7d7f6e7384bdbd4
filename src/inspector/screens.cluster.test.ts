import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { ConfigMap, Deployment, Secret } from '../kinds/index.ts'
import { eventually } from '../testing/index.ts'
import { launchBrowser, skipBrowser, unreadable } from './fixtures/browser.ts'
import { barrier, release, stores } from './fixtures/operator.ts'
import { runSites, Site, Store } from './fixtures/sites.ts'

const LONG_NAME = 'payments-gateway-production-eu-west-1-canary'

describe.skipIf(skipBrowser)('on a phone and on a desktop, the page', () => {
  let browser, pages, t, url
  const complaints = []
  const onBoth = (work) => Promise.all(pages.map(work))
  const textOf = async (page, selector) => (await page.locator(selector).allInnerTexts()).join(' ').replace(/\s+/g, ' ')
  const open = (fragment) => onBoth((page) => page.goto(`${url}/#${fragment}`))
  const openObject = (name, controller = 'site') => open(`controller=${controller}&key=${t.namespace}/${name}`)
  const kubectl = (...args) => t.cluster.kubectl(['-n', t.namespace, ...args])
  const replicasAreBack = (name) => t.waitFor(Deployment, name, ({ spec }) => spec.replicas === 2)

  /** Waits until a part shows this text at both widths, and checks that all of the page can be read. */
  const shows = (selector, text) =>
    onBoth(async (page) => {
      await expect.poll(() => textOf(page, selector)).toMatch(text)
      expect(await page.evaluate(unreadable)).toEqual([])
    })

  beforeAll(async () => {
    ;[browser, t] = await Promise.all([launchBrowser(), runSites()])
    url = t.operator.urls.inspector
    pages = await Promise.all([390, 1280].map((width) => browser.newPage({ viewport: { width, height: 800 } })))
    for (const page of pages) page.on('pageerror', (error) => complaints.push(error.message))
    await t.apply(ConfigMap, 'taken', {})
    await t.apply(Site, 'taken', {})
    for (const name of [LONG_NAME, 'blog']) await t.apply(Site, name, { spec: { mode: 'full' } })
    for (const name of ['books', 'games']) await t.apply(Store, name, {})
    await t.settled()
  })
  afterAll(() => Promise.all([browser?.close(), t?.close()]))

  test("shows whole names and reasons, and a name clash's remedy in the list", async () => {
    await open('')
    await shows('tbody', `${t.namespace}/${LONG_NAME} `)
    await shows('tbody tr:first-child', /already exists .* Give this object another name\./)
    await openObject('taken')
    await shows('[aria-label=Conditions]', /Stalled True NameTaken/)
  })

  test('leads with the reconcile that explains an edit of a Secret, unfolded', async () => {
    await openObject(LONG_NAME)
    await shows('h1', LONG_NAME)
    await t.patch(Secret, 'shared', { stringData: { token: 'rotated-value' } })
    await t.settled()
    const top = '[aria-label=Reconciles] > details:first-of-type'
    const explained = /Secret shared changed data\.token .*updated ?Deployment .*env\[TOKEN\]/
    await shows(`${top}.cause[open]`, explained)
    await onBoth((page) => page.reload())
    await shows(`${top}.cause[open]`, explained)
    await shows(`${top} + .effects:not([open])`, /^Then \d+ more runs?/)
  })

  test('flags a scale to zero as a fight on spec.replicas, and blames nobody who changed another field', async () => {
    await openObject(LONG_NAME)
    await kubectl('set', 'image', `deployment/${LONG_NAME}`, 'web=other', '--field-manager=bystander')
    await t.settled()
    for (let round = 0; round < 4; round++) {
      await kubectl('scale', '--replicas=0', `deployment/${LONG_NAME}`)
      await replicasAreBack(LONG_NAME)
      if (round === 0)
        await shows('.cause[open]', /reverted ?Deployment .* by a client that Kubernetes does not record/)
    }
    await shows(
      '.banner.flag',
      /^Fight\. A client that Kubernetes does not record keeps changing \S+ \S+ \(spec\.replicas\)/,
    )
    await open('state=flagged')
    await shows('tbody', /fight.*\(spec\.replicas\).* or stop the other writer\./)
  })

  test('names the field that was fought over, whatever was changed last', async () => {
    const patch = async (spec, ...flags) => {
      await kubectl('patch', 'deployment', 'blog', '-p', JSON.stringify({ spec }), ...flags)
      await replicasAreBack('blog')
      await t.settled()
    }
    const image = { template: { spec: { containers: [{ name: 'web', image: 'other' }] } } }
    const fight = /^Fight\. "kubectl-patch" keeps changing \S+ \S+ \(spec\.replicas\), (?!.*(Fight|image))/
    await openObject('blog')
    for (const replicas of [3, 4]) await patch({ replicas })
    await shows('.cause[open]', 'Undid a change by kubectl-patch')
    await shows('.banner.flag', /^$/)
    await patch(image)
    await shows('.banner.flag', fight)
    await patch({ replicas: 5 })
    await patch(image, '--field-manager=latecomer')
    await shows('.cause[open]', 'Undid a change by latecomer')
    await shows(
      '.banner.flag',
      /^Fight\. "latecomer" keeps changing \S+ \S+ \(\S+image\), .*"kubectl-patch" keeps changing \S+ \S+ \(spec\.replicas\)/,
    )
  })

  test('lists an object of two controllers once, in the worse state, and links to the work of each', async () => {
    await t.apply(Store, 'games', { spec: { text: 'The audit failed.' } })
    await t.settled()
    await open('q=games')
    await shows(
      'tbody',
      /^stalled Store \S+\/games controllers store-audit: stalled · store: ready The audit failed\.[^/]*$/,
    )
    await shows('.filters', /^all 1 stalled 1$/)
    await onBoth((page) => page.click('tbody a[data-stop]'))
    await shows('[aria-label=Controllers] [aria-current]', 'store-audit stalled')
    await onBoth((page) => page.click('[aria-label=Controllers] a:not([aria-current])'))
    await shows('.tree', 'Deployment games')
    await t.apply(Store, 'games', { spec: { text: '', mode: 'closed' } })
    await open('q=games')
    await shows(
      'tbody',
      /^stalled Store \S+\/games controllers store: stalled · store-audit: ready The store is closed/,
    )
    await t.apply(Store, 'games', { spec: { text: '' } })
    await t.settled()
  })

  test("names the controller whose status write woke another, and does not show that as someone's edit", async () => {
    await t.apply(Store, 'games', { spec: { text: 'The audit failed again.' } })
    await t.settled()
    await openObject('games', 'store')
    await shows('.cause[open] > summary', /Changed spec\.text/)
    await onBoth((page) => page.locator('.effects > summary').first().click())
    await shows('.effects[open]', /Status written by controller store-audit status\.conditions/)
    await t.apply(Store, 'games', { spec: { text: '' } })
    await t.settled()
  })

  test('counts the triggers that it does not list', async () => {
    let proceed
    barrier.opened = new Promise((resolve) => (proceed = resolve))
    await t.apply(Site, 'docs', { spec: { mode: 'many' } })
    await t.waitFor(ConfigMap, 'docs-11')
    await t.operator.catchUp()
    proceed()
    await t.settled()
    await openObject('docs')
    await shows('h1', '/docs')
    for (const part of ['.effects', '.effects .entry']) await onBoth((page) => page.click(`${part} > summary`))
    await shows('.effects .entry[open] dl', /^Trigger (ConfigMap docs\S* created ){8}and 5 more/)
  })

  test('says when an open object was deleted', async () => {
    await openObject('docs')
    await t.delete(Site, 'docs')
    await shows('header .banner', /^Deleted at \d\d:\d\d:\d\d, (just now|\d+ s ago)\./)
  })

  test('opens the result of a search on Enter at once, whichever state was chosen, and clears both on Esc', async () => {
    await open('state=stalled')
    await shows('.filters [aria-current]', 'stalled')
    await onBoth((page) => page.keyboard.type('/blog\n'))
    await shows('h1', /\/blog$/)
    await onBoth((page) => page.keyboard.press('Escape'))
    await shows('tbody a:focus', /\/blog$/)

    await open('q=blog&state=stalled')
    await shows('.empty', 'No object matches.')
    await onBoth(async (page) => {
      for (const key of ['/', 'Enter']) await page.keyboard.press(key)
      expect(await page.locator('#search:focus').count()).toBe(1)
      await page.keyboard.press('Escape')
    })
    await shows('tbody', /taken.*blog/)
    expect(await onBoth((page) => page.inputValue('#search'))).toEqual(['', ''])
  })

  test('shows a paused object, and not the failure from before the pause', async () => {
    await t.patch(Site, 'taken', { metadata: { annotations: { 'setpoint.dev/paused': 'true' } } })
    await open('state=paused')
    await shows('tbody', /taken.* Nothing is done for it until the annotation setpoint\.dev\/paused is removed\./)
  })

  test('draws children outside the cluster, and those of kinds known only at run time', async () => {
    await openObject('books', 'store')
    await shows('.tree', /ServiceAccount books run-time kind ready bucket books-assets external ready/)
    await shows('.cause[open]', /bucket books-assets · outside the cluster/)
  })

  test('shows whose turn it is in a paced upgrade, and who halts it', async () => {
    release.image = 'example.test/store:2'
    await t.node.holdUnready({ image: release.image })
    for (const name of ['books', 'games']) {
      t.operator.trigger(stores, { namespace: t.namespace, name })
      await t.waitFor(Store, name, ({ status }) => status.conditions.some(({ type }) => type === 'Upgrading'))
    }
    await open('q=store')
    await shows('[aria-label=Upgrades]', '1/1 rolling · 1 queued')
    await shows('tbody .status', 'upgrading upgrade queued')
    await t.clock.advance('61m')
    await shows('[aria-label=Upgrades]', `Halted until ${t.namespace}/books is ready`)
    await shows('tbody .status', 'upgrade stuck upgrade queued')
  })

  test("draws the operator's own gauge as it moves, beside its reconciles, errors and queue", async () => {
    await onBoth((page) => page.getByRole('link', { name: 'Metrics' }).click())
    await shows('[aria-label=inspected_sites]', /mode=full 2/)
    await t.apply(Site, 'wiki', { spec: { mode: 'fail', text: 'No.' } })
    await t.delete(Site, 'blog')
    await shows('[aria-label=inspected_sites]', /mode=full 1.* mode=fail 1/)
    await shows('h3', /Reconciles per second Errors per second Queue/)
    const heights = (page, chart) =>
      page.locator(`[aria-label=${chart}] path`).evaluateAll((paths) => paths.map((path) => path.getBBox().height))
    for (const chart of ['inspected_sites', 'Reconciles', 'Errors'])
      await onBoth((page) =>
        eventually(async () => expect(Math.max(...(await heights(page, chart)))).toBeGreaterThan(0)),
      )
  })

  test('gives a timestamp as an age, and keeps a number after its right-to-left label', async () => {
    const chart = '[aria-label=inspected_store_created_timestamp_seconds]'
    await shows(chart, /name=books \S+ (s|min) ago.* name=חנות none/)
    await t.apply(Site, 'hebrew', { spec: { mode: 'מצב' } })
    await shows('[aria-label=inspected_sites]', 'mode=מצב 1')
    await onBoth(async (page) => {
      const item = page.locator('.legend li', { hasText: 'מצב' })
      const [label, number] = [await item.locator('span').boundingBox(), await item.locator('b').boundingBox()]
      expect(number.x).toBeGreaterThanOrEqual(label.x + label.width)
    })
  })

  test('shows that it is stale when the operator has stopped, even while it is paused', async () => {
    await open('')
    await shows('tbody', 'wiki')
    await onBoth((page) => page.getByRole('button', { name: 'Pause' }).click())
    await shows('#notice', /^The page is paused\. This is how things were at \d\d:/)
    await t.stop()
    await shows('#notice', /^Cannot reach the operator\. This is how things were at \d\d:/)
    await shows('.stale tbody', 'wiki')
    await openObject('wiki')
    await shows('main', 'This view has not been loaded.')
    await onBoth((page) => page.goBack())
    await shows('.stale tbody', 'wiki')
    expect(complaints).toEqual([])
  })
})
