// The whole service, in one resource group. Start it with infra/deploy, which supplies the queues,
// the first secrets and the Entra application.

@description('The ids of the subscriptions that clusters may be installed in, the default first.')
@minLength(1)
param subscriptions string[]

@description('The queues that trigger functions.')
@minLength(1)
param queues string[]

@description('Becomes the sealing key. If empty, the stored key is left alone.')
@secure()
param sealingKey string = ''

@description('A region that has the plan.')
param location string = resourceGroup().location

@description('Flex Consumption, or Elastic Premium, which is billed even when idle. An app cannot change its plan.')
param plan 'flex' | 'premium' = 'flex'

@description('The object id of whoever uploads the package for Premium. infra/deploy sets it to its caller.')
param publisherId string = ''

@description('The tier of Service Bus.')
param busTier 'Basic' | 'Standard' = 'Basic'

@description('The memory of each instance of Flex, in MB.')
param instanceMemory 512 | 2048 | 4096 = 512

@description('Instances kept ready for the API, which are billed even when idle. Premium has from 1 to 20.')
@minValue(0)
param alwaysReady int = 0

@description('The id of a subnet, for private clusters. Delegate it to Microsoft.App/environments for Flex, or to Microsoft.Web/serverFarms for Premium.')
param subnetId string = ''

@description('The client id of an Entra application. If given, callers must also sign in.')
param entraClientId string = ''

@description('With entra, infra/deploy makes the application unless entraClientId names one.')
param signIn 'keys' | 'entra' = empty(entraClientId) ? 'keys' : 'entra'

@description('The resource ids and vault secret URLs that members may name, by object id or for everyone.')
param allowed object = {}

@description('Whether events go to the stored webhook. infra/deploy sets it from webhookUrl.')
param hasWebhook bool = false

@description('Becomes the URL of the webhook. If empty, the stored URL is left alone.')
@secure()
param webhookUrl string = ''

@description('Becomes the secret that signs what the webhook is sent. If empty, the stored one is left alone.')
@secure()
param webhookSecret string = ''

@description('The address ranges that may call the API. If empty, any may.')
param callerRanges string[] = []

@description('The names of the key vaults whose secrets cluster files may refer to.')
param vaults string[] = []

@description('What users may ask for, such as { maxTtl: \'7d\', owner: { cores: 64 } }. See docs/limits.md.')
param limits object = {}

@description('The addresses that alerts are mailed to.')
param alertEmails string[] = []

@description('False leaves rights.bicep to the owners of the subscriptions.')
param grantRights bool = true

var suffix = uniqueString(resourceGroup().id)
var name = 'touchpaper-${suffix}'

// The Functions host's telemetry library asks for the public cloud's token audience in every cloud:
// https://github.com/microsoft/ApplicationInsights-dotnet/issues/2962
var logsWithIdentity = environment().name == 'AzureCloud'

// User-assigned, so that its roles exist before the app first starts.
resource identity 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: name
  location: location
}

module storage 'modules/storage.bicep' = {
  name: 'touchpaper-storage'
  params: {
    name: 'touchpaper${suffix}'
    location: location
    principalId: identity.properties.principalId
    publisherId: publisherId
  }
}

module backup 'modules/backup.bicep' = {
  name: 'touchpaper-backup'
  params: { name: 'touchpaperb${suffix}', location: location, principalId: identity.properties.principalId }
}

module bus 'modules/bus.bicep' = {
  name: 'touchpaper-bus'
  params: {
    name: name
    location: location
    principalId: identity.properties.principalId
    tier: busTier
    queues: queues
  }
}

module vault 'modules/vault.bicep' = {
  name: 'touchpaper-vault'
  params: {
    name: name
    location: location
    principalId: identity.properties.principalId
    sealingKey: sealingKey
    webhookUrl: webhookUrl
    webhookSecret: webhookSecret
  }
}

module monitoring 'modules/monitoring.bicep' = {
  name: 'touchpaper-monitoring'
  params: {
    name: name
    location: location
    principalId: identity.properties.principalId
    busId: bus.outputs.id
    alertEmails: alertEmails
    logsWithIdentity: logsWithIdentity
  }
}

module app 'modules/app.bicep' = {
  name: 'touchpaper-app'
  params: {
    name: name
    location: location
    plan: plan
    identityId: identity.id
    clientId: identity.properties.clientId
    storageUrls: storage.outputs.urls
    packagesUrl: storage.outputs.packagesUrl
    backupUrl: backup.outputs.blobUrl
    busHost: bus.outputs.host
    vaultUrl: vault.outputs.url
    hasWebhook: hasWebhook
    insightsAddress: monitoring.outputs.address
    logsWithIdentity: logsWithIdentity
    subscriptions: subscriptions
    vaults: vaults
    limits: limits
    allowed: allowed
    instanceMemory: instanceMemory
    alwaysReady: alwaysReady
    subnetId: subnetId
    signIn: signIn
    entraClientId: entraClientId
    callerRanges: callerRanges
  }
}

module rights 'rights.bicep' = [
  for id in subscriptions: if (grantRights) {
    name: 'touchpaper-rights-${uniqueString(suffix, id)}'
    scope: subscription(id)
    params: { principalId: identity.properties.principalId }
  }
]

output app string = name
output host string = app.outputs.host
output packageUrl string = app.outputs.packageUrl
output principalId string = identity.properties.principalId
