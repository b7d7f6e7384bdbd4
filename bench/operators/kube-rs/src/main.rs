//! The benchmark's operator on kube-rs. ../../../rivals.ts describes how it is started.
mod kinds;
mod website;

use futures::{Stream, StreamExt};
use k8s_openapi::NamespaceResourceScope;
use kinds::{Gadget, Website};
use kube::runtime::controller::{Action, Config};
use kube::runtime::{Controller, WatchStreamExt, predicates, reflector, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use std::collections::HashSet;
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, time::Duration};
use website::{Children, Context, Kind, SITE_LABEL};

static COUNT: LazyLock<usize> = LazyLock::new(|| env::var("BENCH_COUNT").unwrap().parse().unwrap());
static CHECKED: LazyLock<Mutex<Option<HashSet<String>>>> = LazyLock::new(|| Mutex::new(Some(HashSet::new())));

fn check(name: String) -> kube::Result<Action> {
    let mut checked = CHECKED.lock().unwrap();
    if checked.as_mut().is_some_and(|names| names.insert(name) && names.len() == *COUNT) {
        *checked = None;
        eprintln!("All are checked.");
    }
    Ok(Action::await_change())
}

fn retry<K, C>(_: Arc<K>, error: &kube::Error, _: Arc<C>) -> Action {
    eprintln!("{error}");
    Action::requeue(Duration::from_secs(1))
}

/// A cache without managed fields, and the changes to it.
fn cached<K>(client: &Client, labels: &str) -> (Children<K>, impl Stream<Item = watcher::Result<K>> + use<K>)
where
    K: Kind + Resource<Scope = NamespaceResourceScope>,
{
    let api = Api::<K>::namespaced(client.clone(), &env::var("BENCH_NAMESPACE").unwrap());
    let (cache, writer) = reflector::store();
    let changes = watcher(api.clone(), watcher::Config::default().labels(labels))
        .default_backoff()
        .modify(|object| object.meta_mut().managed_fields = None)
        .reflect(writer)
        .touched_objects();
    (Children { api, cache }, changes)
}

#[tokio::main]
async fn main() -> kube::Result<()> {
    let client = Client::try_default().await?;
    let config = Config::default().concurrency(16);
    if env::var("BENCH_KIND").unwrap() == "Gadget" {
        let (gadgets, changes) = cached::<Gadget>(&client, "");
        let controller = Controller::for_stream(changes, gadgets.cache).with_config(config);
        controller.run(|gadget, _| async move { check(gadget.name_any()) }, retry, Arc::new(())).count().await;
        return Ok(());
    }
    let (websites, changes) = cached::<Website>(&client, "");
    let (config_maps, config_map_changes) = cached(&client, SITE_LABEL);
    let (deployments, deployment_changes) = cached(&client, SITE_LABEL);
    let (services, service_changes) = cached(&client, SITE_LABEL);
    let reconcile = |site: Arc<Website>, context: Arc<Context>| async move {
        // The controller waits only for the parents' cache, and a child that is not cached yet would be applied again.
        let _ = tokio::join!(
            context.config_maps.cache.wait_until_ready(),
            context.deployments.cache.wait_until_ready(),
            context.services.cache.wait_until_ready(),
        );
        website::reconcile(&site, &context).await?;
        check(site.name_any())
    };
    Controller::for_stream(changes.predicate_filter(predicates::generation, Default::default()), websites.cache)
        .with_config(config)
        .owns_stream(config_map_changes)
        .owns_stream(deployment_changes)
        .owns_stream(service_changes)
        .run(reconcile, retry, Arc::new(Context { websites: websites.api, config_maps, deployments, services }))
        .count()
        .await;
    Ok(())
}
