/** The page. Its list shows only what the feed says, also after its own writes, so it is what the cluster has. */
import type { FeedEvent } from '../wire.ts'
import { announce, find, setText } from './dom.ts'
import { follow } from './feed.ts'
import { showAll, showChanged, showDeleted } from './list.ts'
import { submit } from './submit.ts'

function showFeed(state: 'Connecting' | 'Live' | 'Stale', warning: string = ''): void {
  document.body.dataset.feed = state.toLowerCase()
  setText(find('#feed'), state)
  setText(find('#stale'), warning)
}

function onEvent(event: FeedEvent): void {
  switch (event.type) {
    case 'list':
      setText(find('#namespace'), event.namespace)
      showFeed('Live')
      return showAll(event.issues)
    case 'changed':
      return showChanged([event.issue])
    case 'deleted':
      return showDeleted(event.issue)
    case 'stale':
      return showFeed('Stale', `This list may be out of date. Trying again. ${event.reason}`)
  }
}

follow(onEvent, () => showFeed('Connecting'))

const form = find<HTMLFormElement>('#new')
const typed = (): Record<string, string> =>
  Object.fromEntries([...form.querySelectorAll<HTMLInputElement>('[name]')].map(({ name, value }) => [name, value]))

async function create(): Promise<void> {
  const sent = typed()
  if (!(await submit(form, { method: 'POST', path: '/issues', body: { ...sent, name: sent.name?.trim() } }))) return
  announce(`Created ${sent.title}.`)
  // What was typed while the request was on its way stays.
  for (const input of form.querySelectorAll<HTMLInputElement>('[name]'))
    if (input.value === sent[input.name]) input.value = ''
}

form.onsubmit = (event) => {
  event.preventDefault()
  void create()
}
