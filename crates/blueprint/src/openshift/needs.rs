//! What an OpenShift cluster needs of Azure: things that must exist, and rights on them.

use std::collections::BTreeSet;

use touchpaper_cluster::{Failure, Secrets};
use touchpaper_plan::Grant;

use super::machine_spec::MachineSpec;
use super::templates::IDENTITY_PRINCIPAL;
use super::{Bundle, OpenShiftBlueprint, Summary, installer, steps, uploaded};
use crate::json::Lookup;
use crate::{Prerequisites, roles};

impl OpenShiftBlueprint<'_> {
    pub(super) fn needs(&self, submitted: &Secrets) -> Result<Prerequisites, Failure> {
        self.refuse_unreachable_api()?;
        let config = self.config;
        // The bundle has been checked, and its first certificates may long have been replaced.
        if self.inputs.applied.has_built(steps::RENDER) {
            return Ok(Prerequisites {
                subnets: self.existing_subnet_ids(),
                ..Prerequisites::default()
            });
        }
        let mut sizes: BTreeSet<_> = config.pools.iter().filter_map(|it| it.size.clone()).collect();
        let mut resources: BTreeSet<_> = config.existing_resources.iter().cloned().collect();
        let (login, new_group) = if config.has_bundle {
            let bundle = uploaded(submitted)?;
            let summary = self.vet(&bundle)?;
            sizes.extend(bundle.specs().map(|spec| spec.fields.text("/vmSize").to_owned()));
            resources.extend(summary.borrowed());
            (bundle.login, config.resource_group.is_none().then_some(summary.group))
        } else {
            self.refuse_what_the_container_cannot_render(submitted)?;
            (self.submitted_login(submitted), None)
        };
        Ok(Prerequisites {
            empty_group: config.resource_group.clone(),
            new_group,
            free_names: self.public_names(),
            subnets: self.existing_subnet_ids(),
            resources: resources.into_iter().collect(),
            sizes: sizes.into_iter().collect(),
            login,
            downloads: Vec::new(),
        })
    }

    /// Once it is rendered, that includes what its manifests have added to its file.
    pub(super) fn borrowed_ids(&self, submitted: &Secrets) -> Result<BTreeSet<String>, Failure> {
        let (config, subscription) = (self.config, self.subscription());
        let summary = match config.has_bundle {
            true => {
                let bundle = uploaded(submitted)?;
                self.refuse_unnamed_log_account(&bundle)?;
                Some(Summary::of(self, &bundle)?)
            }
            false => self.summary().ok(),
        };
        let group = (config.resource_group.iter())
            .map(|name| format!("/subscriptions/{subscription}/resourceGroups/{name}"));
        let zones = self.public_names().into_iter().map(|name| name.zone_id);
        let named = config.existing_resources.iter().cloned().chain(self.existing_subnet_ids());
        Ok(named
            .chain(group)
            .chain(zones)
            .chain(summary.iter().flat_map(Summary::borrowed))
            .collect())
    }

    /// A Machine names it only by its address, from which its id cannot be told.
    fn refuse_unnamed_log_account(&self, bundle: &Bundle) -> Result<(), Failure> {
        for url in bundle.masters.iter().filter_map(MachineSpec::log_account_url) {
            let account = url.trim_start_matches("https://").split('.').next().unwrap_or_default();
            let end = format!("/storageaccounts/{account}").to_lowercase();
            if !self.config.existing_resources.iter().any(|id| id.to_lowercase().ends_with(&end)) {
                let message = format!(
                    "A Machine keeps its boot log in the account {account:.24}, which the install-config does not name."
                );
                return Err(Failure::new(
                    "BundleMismatch",
                    message,
                    "Name it in `bootDiagnostics`.",
                ));
            }
        }
        Ok(())
    }

    fn refuse_unreachable_api(&self) -> Result<(), Failure> {
        let config = self.config;
        if config.public_api || (config.existing_network.is_some() && config.network_reachable) {
            return Ok(());
        }
        Err(Failure::new(
            "PrivateApiUnreachable",
            "The cluster's API is private, so Touchpaper could not tell when the install is done.",
            "Install into an existing virtual network that the app has a route to, and set `networkReachable: true`.",
        ))
    }

    fn refuse_what_the_container_cannot_render(&self, submitted: &Secrets) -> Result<(), Failure> {
        if self.config.fips {
            return Err(Failure::new(
                "FipsNeedsBundle",
                "A FIPS cluster must be rendered on a host in FIPS mode, which a container instance is not.",
                "Run `openshift-install-fips create ignition-configs` on such a host, and pass the directory as --bundle.",
            ));
        }
        self.release()?;
        installer::manifests(submitted).map(drop)
    }

    fn existing_subnet_ids(&self) -> Vec<String> {
        let network = self.config.existing_network.as_ref();
        let Some((network, id)) = network.zip(self.existing_network_id(self.subscription())) else {
            return Vec::new();
        };
        let names = [&network.control_plane_subnet].into_iter().chain(&network.compute_subnets);
        names.map(|name| format!("{id}/subnets/{name}")).collect()
    }

    /// The cluster adds machines, ingress and `*.apps` by itself, as its principal. Any process on
    /// a node can use the machines' identity, so that gets only the group, as from the installer.
    pub(super) fn cluster_grants(&self) -> Result<Vec<Grant>, Failure> {
        let summary = self.summary()?;
        let zone =
            self.zone_id().filter(|_| self.config.public_ingress && !self.writes_apps_record());
        let network = self.existing_network_id(&summary.subscription);
        let group = self.site(&summary).group_id();
        let mut rights = vec![(group.clone(), roles::CONTRIBUTOR)];
        rights.extend(zone.map(|id| (id, roles::DNS_ZONE_CONTRIBUTOR)));
        rights.extend(network.map(|id| (id, roles::NETWORK_CONTRIBUTOR)));
        rights.extend(
            summary.encryption_sets.into_iter().chain(summary.images).map(|id| (id, roles::READER)),
        );
        rights.extend(
            summary.identities.into_iter().map(|id| (id, roles::MANAGED_IDENTITY_OPERATOR)),
        );

        // With manual credentials, a service principal only ever serves the installer.
        let principal =
            self.inputs.applied.principal_id.as_deref().filter(|_| !self.config.manual_credentials);
        let identity =
            summary.own_identity.then(|| self.output_named(IDENTITY_PRINCIPAL)).transpose()?;
        let grants = principal.into_iter().flat_map(|holder| {
            rights.iter().map(move |(scope, role)| roles::grant(scope, holder, role))
        });
        Ok(grants.chain(identity.map(|it| roles::grant(&group, it, roles::CONTRIBUTOR))).collect())
    }
}
