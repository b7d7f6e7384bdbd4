/** An RBAC rule that the declarations cannot express, such as one that the operator grants onward in a Role. */
export interface Permission {
  readonly apiGroups: readonly string[]
  readonly resources: readonly string[]
  readonly verbs: readonly string[]
  readonly resourceNames?: readonly string[]
}
