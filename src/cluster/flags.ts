// Paths are relative to the cluster's private folder, in which every program runs.

/** A socket file of this name, not a port: only the folder's owner can reach etcd, and no port can clash. */
export const ETCD = 'unix://localhost:2379'
export const ETCD_PEER = 'unix://localhost:2380'

/** Where etcd listens: on socket files, or at `https` URLs, which take only the API server's certificate. */
export interface EtcdUrls {
  readonly client: string
  readonly peer: string
}

const isSecured = ({ client }: EtcdUrls): boolean => client.startsWith('https:')

const ETCD_TLS = ['cert-file=etcd.crt', 'key-file=etcd.key', 'trusted-ca-file=etcd-ca.crt', 'client-cert-auth']
const ETCD_CLIENT_TLS = [
  '--etcd-cafile=etcd-ca.crt',
  '--etcd-certfile=etcd-client.crt',
  '--etcd-keyfile=etcd-client.key',
]

export function etcdFlags(urls: EtcdUrls): string[] {
  return [
    '--data-dir=etcd',
    `--listen-client-urls=${urls.client}`,
    `--advertise-client-urls=${urls.client}`,
    `--listen-peer-urls=${urls.peer}`,
    `--initial-advertise-peer-urls=${urls.peer}`,
    `--initial-cluster=default=${urls.peer}`,
    ...(isSecured(urls) ? ETCD_TLS.flatMap((flag) => [`--${flag}`, `--peer-${flag}`]) : []),
    '--enable-grpc-gateway=false',
    '--unsafe-no-fsync',
    // A lone member still waits out an election.
    '--heartbeat-interval=20',
    '--election-timeout=100',
    '--logger=zap',
    '--log-level=warn',
  ]
}

export function apiServerFlags(port: number, serviceRange: string, hasControllers: boolean, etcd: EtcdUrls): string[] {
  // These wait for what only a controller provides: a default ServiceAccount, or a finalizer's removal.
  const needControllers = hasControllers ? [] : ['ServiceAccount', 'StorageObjectInUseProtection']
  return [
    `--etcd-servers=${etcd.client}`,
    ...(isSecured(etcd) ? ETCD_CLIENT_TLS : []),
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    `--secure-port=${port}`,
    '--tls-cert-file=server.crt',
    '--tls-private-key-file=server.key',
    '--client-ca-file=ca.crt',
    '--token-auth-file=tokens.csv',
    '--authorization-mode=RBAC',
    '--enable-admission-plugins=OwnerReferencesPermissionEnforcement',
    `--disable-admission-plugins=${['TaintNodesByCondition', ...needControllers].join(',')}`,
    '--service-account-issuer=https://kubernetes.default.svc',
    '--service-account-key-file=service-accounts.key',
    '--service-account-signing-key-file=service-accounts.key',
    `--service-cluster-ip-range=${serviceRange}`,
    '--endpoint-reconciler-type=none',
    '--allow-privileged=true',
    '--profiling=false',
    // After a quiet spell, flow control leaves service accounts a tenth of their seats for up to 10 s. With the default
    // limits that is about two writes, and a webhook's own request then waits behind the write that it reviews.
    '--max-requests-inflight=4000',
    '--max-mutating-requests-inflight=2000',
  ]
}

/** Those that act on objects alone. Without the node lifecycle controller, the simulated node needs no heartbeat. */
const CONTROLLERS = [
  'clusterrole-aggregation',
  'cronjob',
  'daemonset',
  'deployment',
  'disruption',
  'endpoint',
  'endpointslice',
  'ephemeral-volume',
  'garbagecollector',
  'job',
  'namespace',
  'persistentvolume-binder',
  'podgc',
  'pv-protection',
  'pvc-protection',
  'replicaset',
  'replicationcontroller',
  'resourcequota',
  'root-ca-cert-publisher',
  'serviceaccount',
  'serviceaccount-token',
  'statefulset',
  'ttl-after-finished',
]

export const CONTROLLER_MANAGER_FLAGS: readonly string[] = [
  '--kubeconfig=controller-manager.kubeconfig',
  `--controllers=${CONTROLLERS.join(',')}`,
  '--root-ca-file=ca.crt',
  '--service-account-private-key-file=service-accounts.key',
  '--secure-port=0',
  '--leader-elect=false',
  // It can miss a volume that appears just after its claim, until this period ends.
  '--pvclaimbinder-sync-period=2s',
  '--kube-api-qps=500',
  '--kube-api-burst=1000',
  // The default is a system folder, which it would create.
  '--flex-volume-plugin-dir=flex-volumes',
]
