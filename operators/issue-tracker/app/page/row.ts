/** One issue on the page. Its elements are made once and then only updated, so the focus and typed text stay. */
import type { IssueView } from '../wire.ts'
import { announce, find, setText } from './dom.ts'
import { showProblems, submit } from './submit.ts'

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'short' })

/** Text of only spaces and invisible characters, such as a zero-width space, would leave a row with nothing to know it by. */
function visibleOr(text: string, fallback: string): string {
  return /[^\s\p{Cc}\p{Default_Ignorable_Code_Point}]/u.test(text) ? text.trim() : fallback
}

export class Row {
  readonly element: HTMLElement = document.importNode(find('li', find<HTMLTemplateElement>('#row').content), true)
  issue: IssueView
  isGone: boolean = false
  /** The issue as it was when a drawer opened, which is what its user decided on. */
  #seen: IssueView
  #wasDeletedHere: boolean = false

  /** `onIdle` is called when the row may have ceased to be in use. */
  constructor(issue: IssueView, onIdle: () => void) {
    this.issue = this.#seen = issue
    const actions = this.#part<HTMLFormElement>('.actions')
    const editor = this.#part<HTMLFormElement>('.editor')
    const confirm = this.#part<HTMLFormElement>('.confirm')
    const input = this.#part<HTMLInputElement>('input')

    // By the second click of a double click the button may say Reopen, which would undo the first.
    this.#part('.toggle').onclick = (event) => {
      if (event.detail > 1) event.preventDefault()
    }
    actions.onsubmit = (event) => {
      event.preventDefault()
      void this.#setStatus(actions, this.issue, this.issue.status === 'closed' ? 'open' : 'closed')
    }
    this.#drawer(editor, this.#part('.edit'), {
      onOpen: () => {
        input.value = this.issue.status
        input.focus()
        input.select()
      },
      onSubmit: async () => {
        const typed = input.value
        const isSaved = await this.#setStatus(editor, this.#seen, typed.trim())
        if (isSaved && input.value === typed) editor.reset()
      },
    })
    this.#drawer(confirm, this.#part('.delete'), {
      onOpen: () => find('[type=reset]', confirm).focus(),
      onSubmit: async () => {
        const { name, etag } = this.#seen
        if (!(await submit(confirm, { method: 'DELETE', path: `/issues/${name}`, etag }))) return
        announce(`Deleted ${name}.`)
        this.#wasDeletedHere = true
        confirm.reset()
      },
    })
    // These events come before their effects.
    for (const type of ['focusout', 'reset']) this.element.addEventListener(type, () => setTimeout(onIdle))
    this.show(issue)
  }

  get hasFocus(): boolean {
    return this.element.contains(document.activeElement)
  }

  /** Whether removing the row would take the focus or typed text from someone who does not expect it. */
  get isInUse(): boolean {
    return !this.#wasDeletedHere && (this.hasFocus || !this.#part('.editor').hidden)
  }

  show(issue: IssueView, isGone: boolean = false): void {
    this.issue = issue
    this.isGone = isGone
    const { name, title, description, status, createdAt, deleting } = issue
    const fate = isGone ? 'This issue has been deleted.' : deleting ? 'Being deleted. A finalizer still holds it.' : ''
    this.element.ariaLabel = name
    this.element.classList.toggle('leaving', fate !== '')
    this.element.dataset.status = status
    setText(this.#part('.title'), visibleOr(title, '(no title)'))
    setText(this.#part('.description'), description)
    setText(this.#part('.status'), visibleOr(status, '(no status)'))
    setText(this.#part('.name'), name)
    setText(this.#part('time'), createdAt ? DATE.format(new Date(createdAt)) : '')
    setText(this.#part('.fate'), fate)
    setText(this.#part('.toggle'), status === 'closed' ? 'Reopen' : 'Close')
  }

  async #setStatus(form: HTMLFormElement, { name, etag }: IssueView, status: string): Promise<boolean> {
    const isSaved = await submit(form, { method: 'PATCH', path: `/issues/${name}`, etag, body: { status } })
    if (isSaved) announce(`${name} is now ${status}.`)
    return isSaved
  }

  /** A form that `opener` unfolds, and that its reset button or Escape folds again. One is open at a time. */
  #drawer(form: HTMLFormElement, opener: HTMLElement, handlers: { onOpen(): void; onSubmit(): Promise<void> }): void {
    opener.onclick = () => {
      const open = this.element.querySelector<HTMLFormElement>('.drawer:not([hidden])')
      open?.reset()
      if (open === form) return
      this.#seen = this.issue
      showProblems(this.#part('.actions'), [])
      showProblems(form, [])
      form.hidden = false
      opener.ariaExpanded = 'true'
      handlers.onOpen()
    }
    form.onreset = () => {
      if (form.contains(document.activeElement)) opener.focus()
      form.hidden = true
      opener.ariaExpanded = 'false'
    }
    form.onkeydown = ({ key, isComposing }) => {
      if (key === 'Escape' && !isComposing) form.reset()
    }
    form.onsubmit = (event) => {
      event.preventDefault()
      // After a refusal, a second try is about the issue as the row shows it by then.
      if (form.ariaBusy !== 'true') void handlers.onSubmit().then(() => (this.#seen = this.issue))
    }
  }

  #part<T extends Element = HTMLElement>(selector: string): T {
    return find<T>(selector, this.element)
  }
}
