/** Sends a form's request, and shows each problem beside its field. */
import type { Problem } from '../wire.ts'
import { find } from './dom.ts'

interface Write {
  readonly method: 'POST' | 'PATCH' | 'DELETE'
  readonly path: string
  readonly etag?: string
  readonly body?: object
}

const TIMEOUT = 30_000

/** Resolves with whether the server took it. */
export async function submit(form: HTMLFormElement, write: Write): Promise<boolean> {
  // A busy form ignores a second press. Disabling its button would drop the focus.
  if (form.ariaBusy === 'true') return false
  form.ariaBusy = 'true'
  showProblems(form, [])
  const problems = await send(write)
  form.ariaBusy = 'false'
  showProblems(form, problems)
  // Someone who is typing keeps their place.
  if (document.activeElement?.matches('button') && form.contains(document.activeElement))
    form.querySelector<HTMLElement>('[aria-invalid=true]')?.focus()
  return problems.length === 0
}

async function send({ method, path, etag, body }: Write): Promise<readonly Problem[]> {
  try {
    const response = await fetch(path, {
      method,
      headers: { 'content-type': 'application/json', ...(etag && { 'if-match': etag }) },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT),
    })
    return response.ok ? [] : ((await response.json()) as { problems: Problem[] }).problems
  } catch {
    return [
      { message: 'The app did not answer. Once the list is live, see whether this happened before you try again.' },
    ]
  }
}

let lastId = 0

export function showProblems(form: HTMLFormElement, problems: readonly Problem[]): void {
  const slotOf = ({ field }: Problem): Element =>
    form.querySelector(`[data-for="${field}"]`) ?? find('[data-for=""]', form)
  for (const slot of form.querySelectorAll<HTMLElement>('[data-for]')) {
    const messages = problems.filter((problem) => slotOf(problem) === slot).map(({ message }) => message)
    slot.textContent = messages.join('\n')
    slot.id ||= `problem-${++lastId}`
    const input = form.querySelector(`[name="${slot.dataset.for}"]`)
    input?.setAttribute('aria-invalid', String(messages.length > 0))
    input?.setAttribute('aria-describedby', slot.id)
  }
}
