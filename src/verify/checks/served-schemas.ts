/** The schemas that the API server publishes, which cover built-in and custom kinds alike. */
import type { IncomingMessage } from 'node:http'
import { get } from 'node:https'
import { json } from 'node:stream/consumers'
import { readAccess } from '../../cluster/credentials.ts'
import type { Kind } from '../../resource/kind.ts'
import { mapProperties, type OpenApiSchema } from '../../schema/open-api.ts'
import type { TestCluster } from '../../testing/cluster.ts'

interface Published extends OpenApiSchema {
  readonly $ref?: string
  readonly allOf?: Published[]
  readonly 'x-kubernetes-group-version-kind'?: readonly { readonly kind: string; readonly group: string }[]
}

type Components = Readonly<Record<string, Published>>

async function componentsOf({ kubeconfig }: TestCluster, { group, apiVersion }: Kind): Promise<Components> {
  const access = await readAccess(kubeconfig)
  if (!access) return {}
  const url = `${access.server}/openapi/v3/${group ? 'apis' : 'api'}/${apiVersion}`
  const options = { ca: access.ca, headers: { authorization: `Bearer ${access.token}` }, agent: false }
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url, options, resolve).on('error', reject)
  })
  if (response.statusCode === 200)
    return ((await json(response)) as { components: { schemas: Components } }).components.schemas
  response.resume()
  return {}
}

/** Replaces each reference with what it names, and gives that the type's name as its `title`. */
function inlined(schema: Published, components: Components, above: readonly string[] = []): OpenApiSchema {
  const title = (schema.allOf?.[0]?.$ref ?? schema.$ref)?.split('/').at(-1)
  if (title)
    return above.includes(title) ? {} : { ...inlined(components[title] ?? {}, components, [...above, title]), title }
  const below = (each: OpenApiSchema): OpenApiSchema => inlined(each, components, above)
  return {
    ...schema,
    title: undefined,
    properties: mapProperties(schema, below),
    items: schema.items && below(schema.items),
    // Built-in kinds spell an int-or-string, and a quantity, as a choice of two types.
    ...(schema.oneOf && !schema.type && { 'x-kubernetes-int-or-string': true }),
  }
}

/** A kind's schema with no references in it, or `undefined` if the server publishes none. */
export async function servedSchema(cluster: TestCluster, kind: Kind): Promise<OpenApiSchema | undefined> {
  const components = await componentsOf(cluster, kind)
  const root = Object.values(components).find((each) =>
    each['x-kubernetes-group-version-kind']?.some((name) => name.kind === kind.kind && name.group === kind.group),
  )
  return root && inlined(root, components)
}
