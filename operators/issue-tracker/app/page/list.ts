/** The rows, newest first. A row is never moved, since that would take its focus. */
import type { IssueView } from '../wire.ts'
import { find, setText } from './dom.ts'
import { Row } from './row.ts'

/** By UID, so that a new issue of an old name gets a row of its own. */
const rows = new Map<string, Row>()

function newestFirst(a: IssueView, b: IssueView): number {
  return (b.createdAt ?? '').localeCompare(a.createdAt ?? '') || a.name.localeCompare(b.name)
}

export function showAll(issues: readonly IssueView[]): void {
  const listed = new Set(issues.map(({ uid }) => uid))
  for (const [uid, row] of rows) if (!listed.has(uid)) row.show(row.issue, true)
  showChanged(issues)
}

export function showChanged(issues: readonly IssueView[]): void {
  for (const issue of issues) {
    const row = rows.get(issue.uid)
    if (row) row.show(issue)
    else rows.set(issue.uid, new Row(issue, tidy))
  }
  let next: Element | null = null
  const list = find('#issues')
  for (const { element } of [...rows.values()].sort((a, b) => newestFirst(a.issue, b.issue)).reverse()) {
    if (!element.isConnected) list.insertBefore(element, next)
    next = element
  }
  tidy()
}

export function showDeleted(issue: IssueView): void {
  rows.get(issue.uid)?.show(issue, true)
  tidy()
}

/** Removes the rows of deleted issues once nobody is using them, and counts the rest. */
function tidy(): void {
  for (const [uid, { element, isGone, isInUse, hasFocus }] of rows) {
    if (!isGone || isInUse) continue
    const neighbour = element.nextElementSibling ?? element.previousElementSibling
    if (hasFocus) (neighbour instanceof HTMLElement ? neighbour : find('#list-heading')).focus()
    element.remove()
    rows.delete(uid)
  }
  const present = [...rows.values()].filter(({ isGone }) => !isGone)
  const closed = present.filter(({ issue }) => issue.status === 'closed').length
  setText(find('#count'), present.length > 0 ? `${present.length - closed} to do, ${closed} closed` : '')
  find('#empty').hidden = rows.size > 0
}
