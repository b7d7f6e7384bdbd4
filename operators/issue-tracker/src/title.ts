import { defineValidator, deny, type Webhook } from 'setpoint'
import { Issue } from './issue.ts'

export const requireTitle: Webhook = defineValidator(Issue, {
  validate({ spec: { title } }, { old }) {
    // An issue that was stored before this rule can still be edited and closed.
    if (title === old?.spec.title || /[^\s\p{White_Space}]/u.test(title)) return
    return deny('spec.title must not be empty or only white space. Give the issue a title.')
  },
})
