/**
 * Chooses the images.
 *
 * An image changes only when the spec names another. The crawler follows once the API, which migrates the index, is
 * ready. Data only moves forward, so a version older than one that has started on it is held. One that never started,
 * such as a mistyped tag, can be taken back freely.
 */
import type { PodSpec } from 'setpoint/kinds'
import { type Condition, ok, stalled } from './condition.ts'
import type { Spec, Status } from './monocle.ts'
import { type Observed, isInherited, isUp, type Pods, type Workload } from './observe.ts'
import { isOlder, newest, tagOf, versionOf } from './versions.ts'

const MONOCLE = 'quay.io/change-metrics/monocle:1.11.2'
const ELASTICSEARCH = 'docker.elastic.co/elasticsearch/elasticsearch:7.17.26'

export interface ImageChoice extends Required<Pick<Status, 'images' | 'dataVersions'>>, Pick<Status, 'version'> {
  /** Whether the API is rolled out with its image. */
  readonly migrated: boolean
  readonly condition: Condition
}

interface Component {
  readonly field: string
  readonly wanted: string | undefined
  readonly current: string
  readonly dataVersion: string | undefined
  readonly workload: Workload | undefined
  readonly pods: Pods
}

interface Step {
  readonly image: string
  readonly dataVersion?: string
  readonly rolledOut: boolean
  readonly held?: Condition
}

/** Looks for the container by name, because a webhook may have put a sidecar first. */
function imageIn(pod: PodSpec | undefined): string | undefined {
  const own = pod?.containers.find(({ name }) => /^(api|crawler|elasticsearch|.*-pod)$/.test(name))
  return (own ?? pod?.containers[0])?.image
}

export function imageOf(workload: Workload | undefined): string | undefined {
  return imageIn(workload?.spec?.template.spec)
}

function startedImages({ workload, pods }: Component): (string | undefined)[] {
  const started = pods.filter(({ status }) => status?.phase === 'Running').map(({ spec }) => imageIn(spec))
  return isUp(workload) ? [imageOf(workload), ...started] : started
}

function advance(component: Component, allowDowngrade: boolean | undefined): Step {
  const { field, current, workload } = component
  const wanted = component.wanted || current
  const seen = newest([component.dataVersion, ...startedImages(component).map((image) => versionOf(image ?? ''))])
  const isHeld = wanted !== current && isOlder(versionOf(wanted), seen) && !allowDowngrade
  const image = isHeld ? current : wanted
  const rolledOut = isUp(workload) && imageOf(workload) === image
  const message =
    `${field} asks for ${tagOf(wanted)}, but ${seen} has run on the data, which only moves forward. ` +
    `Keeping ${current}. Set ${field} back, or set spec.allowDowngrade to true.`
  return {
    image,
    rolledOut,
    dataVersion: (rolledOut && versionOf(image)) || seen,
    held: isHeld ? stalled('DowngradeHeld', message) : undefined,
  }
}

export function chooseImages(spec: Spec, { images, dataVersions, version }: Status, observed: Observed): ImageChoice {
  const running = imageOf(observed.api) ?? imageOf(observed.crawler)
  const api = advance(
    {
      field: 'spec.image',
      wanted: spec.image,
      current: images?.api ?? running ?? (spec.image || MONOCLE),
      dataVersion: dataVersions?.api,
      workload: observed.api,
      pods: observed.api ? observed.pods.api : [],
    },
    spec.allowDowngrade,
  )
  const elasticsearch = advance(
    {
      field: 'spec.elasticsearch.image',
      wanted: spec.elasticsearch?.image,
      current: images?.elasticsearch ?? imageOf(observed.elastic) ?? (spec.elasticsearch?.image || ELASTICSEARCH),
      dataVersion: dataVersions?.elasticsearch,
      workload: observed.elastic,
      pods: observed.elastic ? observed.pods.elastic : [],
    },
    spec.allowDowngrade,
  )
  const before = version ?? (running && isInherited(observed.api) ? tagOf(running) : undefined)
  const follows = api.rolledOut && (spec.image || tagOf(api.image) !== before)
  const crawler = follows ? api.image : (images?.crawler ?? imageOf(observed.crawler) ?? running ?? api.image)
  return {
    images: { api: api.image, crawler, elasticsearch: elasticsearch.image },
    dataVersions: { api: api.dataVersion, elasticsearch: elasticsearch.dataVersion },
    version: api.rolledOut ? tagOf(api.image) : before,
    migrated: api.rolledOut,
    condition: api.held ?? elasticsearch.held ?? ok('ImagesAccepted', 'No image is held back.'),
  }
}
