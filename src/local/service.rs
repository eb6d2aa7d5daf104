//! Starts the parts of the service, each on a loopback port, and tells them of each other.

use std::sync::Arc;

use async_trait::async_trait;
use axum::Router;
use bytes::Bytes;
use http::{Request, Response};
use tokio::task::JoinSet;
use touchpaper_azure::{Clock, Network, NetworkOptions, Seams, SystemClock, Transport};
use touchpaper_host::{Handler, Host, TaskHandler};
use touchpaper_operations::{ANY_VAULT, Settings, setting};
use touchpaper_sandbox::{Existing, Sandbox};

use super::loopback::{listen, serve, url};
use super::{Address, DISK_HEADER, Duty, Options, cloud, cluster_port, keys};
use crate::exit::{Exit, Result};
use crate::show;
use crate::simulated::{self, Controls, FastClock, InMemory, Layer, Pace, Shortcut};

pub struct Service {
    pub address: Address,
    pub bus: String,
    /// The API, behind its key.
    pub front: Router,
    pub host: Host,
    pub handler: Arc<dyn Handler>,
    pub clock: Arc<dyn Clock>,
    /// Only the sandbox's clock can be hurried.
    pub pace: Option<Arc<Pace>>,
}

/// How the app reaches Azure, real or simulated.
struct Outside {
    settings: Settings,
    network: NetworkOptions,
    sandbox: Option<(Sandbox, Arc<FastClock>)>,
}

impl Service {
    pub async fn start(options: &Options, servers: &mut JoinSet<()>) -> Result<Self> {
        let Outside { mut settings, network, sandbox } = match options.simulated {
            true => simulated_azure(options, servers).await?,
            false => real_azure(options)?,
        };
        cloud::recall(&options.folder, &mut settings)?;
        if let Some((sandbox, _)) = &sandbox {
            let tenant = options.settings.get(setting::TENANT_ID);
            simulated::stamp::provide_for_setting(sandbox, &settings.cloud()?, tenant);
        }
        let clock = network.clock.clone();
        let state = Some(options.folder.join("host"));
        let host = simulated::open_host(state, None, clock.clone())
            .map_err(|error| unopened(error, options))?;
        let blobs = serve(host.blob_router(), 0, servers).await?;
        let queues = serve(host.bus_router(), 0, servers).await?;
        settings.0.extend(host.settings(url(blobs), url(queues)));

        let network = Network::new(network)?;
        let sandbox = sandbox.map(|(sandbox, clock)| {
            let memory =
                InMemory::beside(sandbox.clone(), host.clone(), settings.clone(), [blobs, queues]);
            (sandbox, clock, Arc::new(Shortcut::new(network.clone(), memory)))
        });
        let transport: Arc<dyn Transport> = match &sandbox {
            Some((.., shortcut)) => shortcut.clone(),
            None => Arc::new(network),
        };
        let seams = Seams { transport, clock: clock.clone() };
        let app = Arc::new(keys::open_app(&options.folder, &settings, seams).await?);
        cloud::remember(options, &settings, &app).await?;
        let functions = touchpaper_handlers::router(app.clone());
        let mut handler: Arc<dyn Handler> = Arc::new(TaskHandler(functions));
        let mut pace = None;
        if let Some((sandbox, clock, shortcut)) = sandbox {
            let port = cluster_port::serve(&options.folder, &sandbox, servers).await?;
            let layer = Arc::new(Layer::new(handler, sandbox.clone()).with_cluster_port(port));
            let paced =
                Arc::new(Pace::new(clock, layer.clone(), app.clone(), shortcut, options.speed));
            handler = Arc::new(Controls::new(layer, paced.clone(), app, sandbox));
            pace = Some(paced);
        }
        let key = match options.duty {
            Duty::Host => keys::api_key(&options.folder, &settings)?,
            _ => host.function_key(),
        };
        let front = host.front_router_with_key(telling_of_the_disk(&host, handler.clone()), &key);
        let address = Address { url: url(serve(front.clone(), options.port, servers).await?), key };
        let bus = settings.get(setting::BUS).unwrap_or_default().to_owned();
        Ok(Self { address, bus, front, host, handler, clock, pace })
    }
}

fn unopened(error: touchpaper_host::Error, options: &Options) -> Exit {
    let advice = match options.simulated {
        true => format!("Delete {} to start a new sandbox.", options.folder.display()),
        false => {
            "Restore it from a backup. Without one, move it aside: the clusters stay in Azure, \
                  where `touchpaper orphans --subscription ID` finds them."
                .to_owned()
        }
    };
    match error {
        touchpaper_host::Error::Damaged { .. } => {
            Exit::failed("StateDamaged", format!("{error}."), advice)
        }
        touchpaper_host::Error::File { path, cause } => Exit::unusable(&path)(cause),
        _ => Exit::unusable(&options.folder)(error),
    }
}

/// An operation whose record cannot be saved only seems slow, so every reply carries the cause.
fn telling_of_the_disk(host: &Host, app: Arc<dyn Handler>) -> impl Handler + use<> {
    struct Telling(Host, Arc<dyn Handler>);
    #[async_trait]
    impl Handler for Telling {
        async fn call(&self, request: Request<Bytes>) -> Result<Response<Bytes>, String> {
            let mut response = self.1.call(request).await?;
            let failure = self.0.recent_disk_failure().map(show::printable);
            if let Some(failure) = failure.and_then(|text| text.replace('\n', " ").try_into().ok())
            {
                response.headers_mut().insert(DISK_HEADER, failure);
            }
            Ok(response)
        }
    }
    Telling(host.clone(), app)
}

fn real_azure(options: &Options) -> Result<Outside> {
    let mut settings = options.settings.clone();
    // No platform stands in front of this host.
    settings.insert(setting::SIGN_IN, "keys");
    if options.duty == Duty::Answer && settings.get(setting::IDENTITY).is_none() {
        // Reading records never signs in, so it need not wait for a choice of identity.
        settings.insert(setting::IDENTITY, "cli");
    }
    let network = NetworkOptions {
        proxy: None,
        only_roots_pem: None,
        more_roots_pem: settings.cloud_authorities()?,
        loopback_only: false,
        clock: Arc::new(SystemClock),
    };
    Ok(Outside { settings, network, sandbox: None })
}

/// The app calls Azure's real names, and a proxy on loopback answers for them all.
async fn simulated_azure(options: &Options, servers: &mut JoinSet<()>) -> Result<Outside> {
    let folder = &options.folder;
    let clock = Arc::new(FastClock::open(folder)?);
    let sandbox = simulated::open_sandbox(Some(folder.join("azure")), None, clock.clone())
        .map_err(Exit::unusable(folder))?;
    // The clock is behind the world if its file was lost, or if the machine's own was set back.
    clock.skip_to(sandbox.read(|world| world.now)).map_err(Exit::unusable(folder))?;
    sandbox.provide(Existing::Subscription { id: simulated::SUBSCRIPTION.to_owned() });
    let (listener, port) = listen(0).await?;
    servers.spawn(sandbox.clone().serve_proxy(listener));
    let network = NetworkOptions {
        proxy: url(port).parse().ok(),
        only_roots_pem: Some(sandbox.ca_pem()),
        more_roots_pem: None,
        loopback_only: true,
        clock: clock.clone(),
    };
    let mut settings = simulated::sign_in(&sandbox);
    for name in [setting::CLOUD, setting::LIMITS] {
        settings.insert(name, options.settings.get(name).unwrap_or_default());
    }
    // Nothing leaves this machine, so a real receiver hears of no simulated cluster.
    if options.settings.webhook()?.is_some_and(|it| it.is_on_this_machine()) {
        for name in [setting::WEBHOOK_URL, setting::WEBHOOK_SECRET] {
            settings.insert(name, options.settings.get(name).unwrap_or_default());
        }
    }
    settings.insert(setting::VAULTS, ANY_VAULT);
    Ok(Outside { settings, network, sandbox: Some((sandbox, clock)) })
}
