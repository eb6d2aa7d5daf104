//! One pass over every check.

use std::collections::BTreeMap;
use std::sync::Arc;

use touchpaper_azure::{Arm, Offers};
use touchpaper_blueprint::demand::{self, Demand};
use touchpaper_blueprint::{Login, Prerequisites, preview};
use touchpaper_cluster::{Ability, Choice, Failure, Secrets};
use touchpaper_engine::{Amounts, Error};
use touchpaper_plan::{Applied, Size};

use super::cache::Reader;
use super::choice::{self, Supply};
use super::findings::Findings;
use super::reservations::{self, Admission, Listed};
use super::subnets::Subnet;
use super::{
    Purpose, Report, Subject, downloads, existing, images, names, rights, room, sizes, subnets,
};

pub struct Look<'a> {
    pub subject: &'a Subject<'a>,
    pub reader: &'a Reader<'a>,
    pub findings: Findings,
}

/// What is learnt before any template is drawn up.
#[derive(Default)]
pub struct Ground {
    pub applied: Applied,
    /// Empty if they could not be read.
    offers: Arc<Offers>,
    subnets: BTreeMap<String, Subnet>,
}

impl<'a> Look<'a> {
    pub fn new(subject: &'a Subject<'a>, reader: &'a Reader<'a>) -> Self {
        Self { subject, reader, findings: Findings::default() }
    }

    pub fn arm(&self) -> &'a Arm {
        &self.subject.app.arm
    }

    pub fn subscription(&self) -> &'a str {
        self.subject.subscription()
    }

    pub fn region(&self) -> &'a str {
        &self.subject.cluster.region
    }

    /// Chooses the sizes and zones that the file leaves open. A list or a quota that cannot be read
    /// rules nothing out here, and [`Self::report`] reports the failed read.
    pub async fn choose(mut self, submitted: &Secrets) -> Result<Vec<Choice>, Error> {
        let groups = demand::new_groups(self.subject.cluster, self.subject.steps, submitted);
        let groups = choice::allowed(groups, &self.subject.app.engine.limits);
        if !groups.iter().any(choice::is_open) {
            return Ok(Vec::new());
        }
        let Some(offers) = self.offers().await?.filter(|it| !it.sizes.is_empty()) else {
            return Ok(Supply::default().choose(&groups));
        };
        let listed = self.other_installs().await?;
        let usages = room::usages(&mut self, reservations::COMPUTE).await?;
        let subscription = self.subscription().to_lowercase();
        let others = self.reader.cache.admitted().others(self.subject.uid, &subscription, &listed);
        Ok(Supply::new(self.region(), &offers, &usages, &others).choose(&groups))
    }

    async fn offers(&mut self) -> Result<Option<Arc<Offers>>, Error> {
        let offers = self.reader.offers(self.arm(), self.subject.cluster).await;
        self.findings.note(offers)
    }

    /// Read this before the usages, so that what is made in between counts twice rather than not
    /// at all.
    async fn other_installs(&mut self) -> Result<Arc<Listed>, Error> {
        let (store, subscription) =
            (&self.subject.app.engine.store, self.subscription().to_lowercase());
        let listing = async {
            let serial = self.reader.cache.next_serial();
            store.summaries().await.map(|all| Listed::new(serial, &subscription, all))
        };
        let listed = self.reader.get(format!("claims {subscription}"), listing).await;
        Ok(self.findings.optional("the other installs", listed)?.unwrap_or_default())
    }

    pub async fn report(mut self, submitted: &Secrets, purpose: Purpose) -> Result<Report, Error> {
        let needs = self.subject.needs(submitted)?;
        let Some(ground) = self.ground(&needs, submitted).await? else {
            return Ok(Report { findings: self.findings, ..Report::default() });
        };
        let demand = crate::blocking(|| self.demand(&ground.applied, submitted));
        let demand = self.findings.note(demand)?.unwrap_or_default();
        self.findings_from(&ground, &demand);
        rights::providers(&mut self, &demand).await?;
        rights::permissions(&mut self, &demand, &ground.applied.deployer_id).await?;
        if let Some((release, secret)) = &demand.release {
            images::release(
                &mut self,
                release,
                submitted.get(secret).unwrap_or_default(),
                submitted,
            )
            .await?;
        }
        downloads::check(&mut self, &needs.downloads).await?;
        let reservations = reservations::of(&demand, self.region(), &ground.offers, &needs.subnets);
        // In a region that does not exist, each of these would fail for that reason alone.
        if !self.findings.problems.iter().any(|it| it.code == NO_REGION) {
            self.machines(&ground, &demand, submitted).await?;
            super::extensions::check(&mut self).await?;
            // DNS labels are checked only before the first write. After that, the cluster itself
            // may hold them.
            let can_ask = self.subject.app.cloud.has(Ability::DnsLabelChecks);
            if can_ask && !self.subject.applied.may_have_made_anything() {
                names::labels(&mut self, &demand).await?;
            }
            self.admit(&ground, touchpaper_engine::total(reservations.values()), purpose).await?;
        }
        let Ground { applied, offers, .. } = ground;
        Ok(Report {
            findings: self.findings,
            applied,
            demand,
            offers,
            reservations,
            choices: Vec::new(),
        })
    }

    /// `None` without a sign-in or the subscription: every check would fail in the same words.
    pub async fn ground(
        &mut self,
        needs: &Prerequisites,
        submitted: &Secrets,
    ) -> Result<Option<Ground>, Error> {
        let (subject, region) = (self.subject, self.region());
        let Some(deployer) = self.findings.note(subject.app.credential.principal().await)? else {
            return Ok(None);
        };
        let offers = self.offers().await?;
        if !self.findings.problems.is_empty() {
            return Ok(None);
        }
        if offers.as_ref().is_some_and(|offers| offers.sizes.is_empty()) {
            let message = format!("This subscription has no machines to offer in {region}.");
            let advice = "Choose a region from `az account list-locations`.";
            self.findings.add(Failure::new(NO_REGION, message, advice));
        }
        let mut ground = Ground {
            offers: offers.unwrap_or_default(),
            applied: subject.applied.clone(),
            ..Ground::default()
        };
        let applied = &mut ground.applied;
        applied.fault_domains = ground.offers.fault_domains.and_then(|most| most.try_into().ok());
        for sku in needs.sizes.iter().filter_map(|size| ground.offers.size(size)) {
            let accelerated_networking = sku.supports("AcceleratedNetworkingEnabled");
            let size = Size { zones: sku.zones.clone(), accelerated_networking };
            applied.sizes.insert(sku.name.to_lowercase(), size);
        }
        if let Some(login) = &needs.login {
            let principal = sign_in(subject, login, &deployer.tenant_id).await;
            applied.principal_id = self.findings.note(principal)?;
            if applied.principal_id.as_ref().is_some_and(String::is_empty) {
                let message =
                    "AD FS did not say the principal's object id, so Touchpaper gives it no role.";
                let advice = "Make it a Contributor of the subscription, if it is none.";
                self.findings.warn(Failure::new("NotChecked", message, advice));
            }
        }
        if subject.app.cloud.is_stamp() {
            applied.authority =
                self.findings.note(subject.app.credential.authority().await)?.cloned();
        }
        existing::groups(subject, needs, &mut self.findings).await?;
        existing::dns(subject, needs, &mut self.findings).await?;
        let confidential_sets = demand::confidential_sets(subject.cluster, submitted);
        existing::resources(subject, needs, &confidential_sets, &mut self.findings).await?;
        ground.subnets = subnets::read(self, &needs.subnets).await?;
        applied
            .subnets
            .extend(ground.subnets.iter().map(|(id, it)| (id.clone(), it.ranges.clone())));
        (applied.tenant_id, applied.deployer_id) = (deployer.tenant_id, deployer.object_id);
        Ok(Some(ground))
    }

    fn demand(&self, known: &Applied, submitted: &Secrets) -> Result<Demand, Error> {
        let Subject { app, cluster, uid, steps, .. } = self.subject;
        // A principal that cannot sign in must not hide the other problems.
        let principal_id = known.principal_id.clone().or(preview::placeholder_ids().principal_id);
        let applied = Applied { principal_id, ..known.clone() };
        let random = |bytes: &mut [u8]| app.seams.clock.fill_random(bytes);
        Ok(Demand::of(app.inputs(cluster, uid, &applied), steps, submitted, &random)?)
    }

    /// The problems that take no further call to find.
    fn findings_from(&mut self, ground: &Ground, demand: &Demand) {
        let of_subnets = ground.subnets.iter().flat_map(|(id, it)| it.problems(id, demand));
        for problem in demand.resources.iter().filter_map(names::problem).chain(of_subnets) {
            self.findings.add(problem);
        }
    }

    async fn machines(
        &mut self,
        ground: &Ground,
        demand: &Demand,
        submitted: &Secrets,
    ) -> Result<(), Error> {
        let images = images::marketplace(self, demand).await?;
        let (region, offers) = (self.region(), &*ground.offers);
        if offers.sizes.is_empty() {
            return Ok(());
        }
        let groups = demand::new_groups(self.subject.cluster, self.subject.steps, submitted);
        let of_groups = groups.iter().flat_map(|it| sizes::group_problems(it, region, offers));
        let of_machines = demand.machines.iter().flat_map(|machines| {
            let image = machines.image.as_ref().and_then(|image| images.get(image));
            sizes::problems(machines, region, offers, image)
        });
        let of_region = sizes::region_problems(demand, region, offers);
        of_groups.chain(of_machines).chain(of_region).for_each(|it| self.findings.add(it));
        let closed = demand.machines.iter().filter_map(|it| sizes::closed_series(it, offers));
        closed.for_each(|warning| self.findings.warn(warning));
        Ok(())
    }

    /// The last check, so that only an install with no problem at all takes room from others.
    async fn admit(
        &mut self,
        ground: &Ground,
        claim: Amounts,
        purpose: Purpose,
    ) -> Result<(), Error> {
        let (Subject { uid, .. }, cache) = (self.subject, self.reader.cache);
        let subscription = self.subscription().to_lowercase();
        let listed = self.other_installs().await?;
        let mut limits = room::limits(self, &claim).await?;
        limits.extend(
            ground.subnets.iter().map(|(id, it)| (reservations::of_subnet(id), it.limit(id))),
        );

        let mut admitted = cache.admitted();
        let others = admitted.others(uid, &subscription, &listed);
        for shortage in room::shortages(&claim, &others, &limits) {
            self.findings.add(shortage);
        }
        if purpose == Purpose::Run && self.findings.problems.is_empty() {
            let (at, serial) = (self.reader.now, cache.next_serial());
            admitted.add(uid, Admission { subscription, at, serial, claim });
        }
        Ok(())
    }
}

const NO_REGION: &str = "RegionNotAvailable";

/// The principal's object id, which is the `oid` of its token.
async fn sign_in(subject: &Subject<'_>, login: &Login, tenant: &str) -> Result<String, Error> {
    match subject.app.credential_of(login, tenant).principal().await.map_err(Error::from) {
        Ok(principal) => Ok(principal.object_id),
        Err(error) if error.may_pass() => Err(error),
        Err(error) => Err(error.failure().at("servicePrincipal").into()),
    }
}
