/** `kubectl apply` never deletes. Without a word from us, a role or a webhook would outlive its declaration. */
import { parseManifests } from '../documents/read.ts'
import { fieldOf } from '../resource/json.ts'
import { shellWord } from './output.ts'

/** The command that deletes each object in the text. A Namespace gets none, since it may hold anyone's data. */
async function deleteCommands(text: string): Promise<string[]> {
  // A file in the middle of a merge cannot be read, and generating it again is the remedy.
  const documents = await parseManifests(text, 'operator.yml').catch(() => [])
  return documents.flatMap(({ object }) => {
    const metadata = fieldOf(object, 'metadata')
    const [kind, name, namespace] = [fieldOf(object, 'kind'), fieldOf(metadata, 'name'), fieldOf(metadata, 'namespace')]
    if (typeof kind !== 'string' || typeof name !== 'string' || kind === 'Namespace') return []
    const where = typeof namespace === 'string' ? ['--namespace', namespace] : []
    return ['kubectl', 'delete', kind.toLowerCase(), name, ...where].map((word) => shellWord(word)).join(' ')
  })
}

/** What to tell a person whose operator.yml no longer has some objects, if there are any. */
export async function droppedObjects(before: string = '', after: string = ''): Promise<string | undefined> {
  if (before === after) return undefined
  const kept = await deleteCommands(after)
  const commands = (await deleteCommands(before)).filter((command) => !kept.includes(command))
  if (commands.length === 0) return undefined
  return [
    'The install no longer has these objects, and `kubectl apply` leaves them in the cluster. After you apply it, run:',
    ...commands,
  ].join('\n  ')
}
