/**
 * What Monocle 1.11.2 can load as its config.yaml. Like Monocle, it passes over unknown keys, takes null for an
 * optional field, and tells a provider by the fields that it has.
 */
import { z } from 'zod'

/** Elasticsearch allows 255 bytes, and Monocle puts `monocle.changes.1.` first. */
const LONGEST_NAME = 237

function nameProblem(name: string): string | undefined {
  if (name === '') return 'a workspace needs a name.'
  if (Buffer.byteLength(name) > LONGEST_NAME) return `a workspace's name may have ${LONGEST_NAME} bytes at most.`
  const refused = `the workspace name ${JSON.stringify(name)} is not a valid index name.`
  if (name !== name.toLowerCase()) return `${refused} Use lower case.`
  if (/[\\/*?"<>|,#:\s]/.test(name)) return `${refused} Leave out spaces and \\ / * ? " < > | , # :`
  return /^[-_+.]/.test(name) ? `${refused} Start it with a letter or a digit.` : undefined
}

const text = z.string()
const maybe = text.nullish()
const texts = z.array(text)
const listOf = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodArray<z.ZodObject<Shape>> => z.array(z.object(shape))

/** By the field that each sort of provider must have. */
const PROVIDERS: Readonly<Record<string, z.ZodRawShape>> = {
  github_organization: {
    github_organization: text,
    github_url: maybe,
    github_token: maybe,
    github_repositories: texts.nullish(),
  },
  github_users: { github_users: texts, github_url: maybe, github_token: maybe },
  github_app_id: {
    github_app_id: text,
    github_app_key_path: text,
    github_app_url: maybe,
    github_app_organization: maybe,
    github_app_repositories: texts.nullish(),
  },
  gitlab_organization: {
    gitlab_organization: text,
    gitlab_url: maybe,
    gitlab_token: maybe,
    gitlab_repositories: texts.nullish(),
  },
  gerrit_url: {
    gerrit_url: text,
    gerrit_login: maybe,
    gerrit_password: maybe,
    gerrit_prefix: maybe,
    gerrit_repositories: texts.nullish(),
  },
  bugzilla_url: { bugzilla_url: text, bugzilla_token: maybe, bugzilla_products: texts.nullish() },
}
const providers = Object.entries(PROVIDERS).map(([key, shape]) => ({ key, schema: z.object(shape) }))

/** A union would report every sort's faults, and not those of the sort that was meant. */
const provider = z.custom<unknown>().superRefine((value, context) => {
  if (value === 'TaskDataProvider') return
  const meant = providers.filter(({ key }) => typeof value === 'object' && value !== null && key in value)
  const results = meant.map(({ schema }) => schema.safeParse(value, { reportInput: true }))
  if (results.some(({ success }) => success)) return
  const issue = results[0]?.error?.issues[0]
  context.addIssue(issue ? { ...issue } : `"provider" must have one of ${Object.keys(PROVIDERS).join(', ')}.`)
})

function isDate(value: string): boolean {
  const [, day] =
    /^(\d{4}-\d\d-\d\d)(?: \d\d:\d\d:\d\d +(?:[A-Za-z]*|[-+]\d\d:?\d\d)|T\d\d:\d\d:\d\dZ)?$/i.exec(value) ?? []
  return z.iso.date().safeParse(day).success
}

const workspace = z.object({
  name: text.superRefine((name, context) => {
    const problem = nameProblem(name)
    if (problem) context.addIssue(problem)
  }),
  crawlers_api_key: maybe,
  crawlers: listOf({
    name: text,
    update_since: text.refine(isDate, '"update_since" must be a date, as 2024-01-31 or 2024-01-31 12:00:00 UTC.'),
    provider,
  }),
  projects: listOf({ name: text, repository_regex: maybe, branch_regex: maybe, file_regex: maybe }).nullish(),
  idents: listOf({ ident: text, aliases: texts, groups: texts.nullish() }).nullish(),
  search_aliases: listOf({ name: text, alias: text }).nullish(),
})

const oidcSetting = text.min(1, 'an empty OIDC setting would turn authentication off. Fill it in.')
const oidc = { oidc_provider_name: text, oidc_issuer_url: text, oidc_client_id: text, oidc_user_claim: maybe }
const githubAuth = z.object({ github_oauth_name: text, github_oauth_client_id: text })

const auth = z.object({
  enforce_auth: z.boolean().nullish(),
  // Monocle loads a GitHub provider here, and then stops because it is not implemented.
  auth_provider: z.object({
    ...oidc,
    oidc_provider_name: oidcSetting,
    oidc_issuer_url: oidcSetting,
    oidc_client_id: oidcSetting,
  }),
  extra_auth_providers: z
    .array(z.union([z.object(oidc), githubAuth], 'this is neither an OIDC nor a GitHub provider.'))
    .nullish(),
})

/** The parts of the file that the operator acts on. */
export interface Config {
  readonly auth?: {
    readonly enforce_auth?: boolean | null
    readonly auth_provider: { readonly oidc_provider_name: string }
  } | null
  readonly workspaces: readonly { readonly name: string; readonly crawlers_api_key?: string | null }[]
}

export const configSchema: z.ZodType<Config> = z.object({
  workspaces: z.array(workspace),
  auth: auth.nullish(),
  about: z.object({ links: listOf({ name: text, url: text, category: maybe }) }).nullish(),
  crawlers: z.object({ loop_delay_sec: z.int().min(0, '"loop_delay_sec" may not be negative.').nullish() }).nullish(),
})
