// The function app and its settings.

param name string
param location string
param plan string
param identityId string
param clientId string
param storageUrls object
param packagesUrl string
param backupUrl string
param busHost string
param vaultUrl string
param hasWebhook bool
param insightsAddress string
param logsWithIdentity bool
param subscriptions string[]
param vaults string[]
param limits object
param allowed object
param instanceMemory int
param alwaysReady int
param subnetId string
param signIn string
param entraClientId string
param callerRanges string[]

var clouds = {
  AzureCloud: 'AzurePublicCloud'
  AzureUSGovernment: 'AzureUSGovernmentCloud'
  AzureChinaCloud: 'AzureChinaCloud'
}

var callers = [for (range, index) in callerRanges: { ipAddress: range, action: 'Allow', priority: 100 + index }]

var stored = '@Microsoft.KeyVault(SecretUri=${vaultUrl}secrets'

var settings = [
  // Given an account's name instead, the Functions host assumes the public cloud.
  { name: 'AzureWebJobsStorage__blobServiceUri', value: storageUrls.blob }
  { name: 'AzureWebJobsStorage__queueServiceUri', value: storageUrls.queue }
  { name: 'AzureWebJobsStorage__tableServiceUri', value: storageUrls.table }
  { name: 'AzureWebJobsStorage__credential', value: 'managedidentity' }
  { name: 'AzureWebJobsStorage__clientId', value: clientId }
  { name: 'Bus__fullyQualifiedNamespace', value: busHost }
  { name: 'Bus__credential', value: 'managedidentity' }
  { name: 'Bus__clientId', value: clientId }
  { name: 'APPLICATIONINSIGHTS_CONNECTION_STRING', value: insightsAddress }
  { name: 'APPLICATIONINSIGHTS_AUTHENTICATION_STRING', value: logsWithIdentity ? 'ClientId=${clientId};Authorization=AAD' : '' }
  { name: 'AZURE_CLIENT_ID', value: clientId }
  { name: 'TOUCHPAPER_IDENTITY', value: 'managed' }
  { name: 'TOUCHPAPER_IDENTITY_ID', value: identityId }
  { name: 'TOUCHPAPER_BACKUP', value: backupUrl }
  { name: 'TOUCHPAPER_CLOUD', value: clouds[environment().name] }
  { name: 'TOUCHPAPER_SUBSCRIPTIONS', value: join(subscriptions, ',') }
  { name: 'TOUCHPAPER_VAULTS', value: join(vaults, ',') }
  { name: 'TOUCHPAPER_LIMITS', value: string(limits) }
  { name: 'TOUCHPAPER_ALLOWED', value: string(allowed) }
  { name: 'TOUCHPAPER_SIGN_IN', value: signIn }
  { name: 'TOUCHPAPER_SEALING_KEY', value: '${stored}/sealing-key/)' }
  { name: 'TOUCHPAPER_WEBHOOK_URL', value: hasWebhook ? '${stored}/webhook-url/)' : '' }
  { name: 'TOUCHPAPER_WEBHOOK_SECRET', value: hasWebhook ? '${stored}/webhook-secret/)' : '' }
]

var isPremium = plan == 'premium'

// The name never changes, so an update that is cut short leaves the app with a whole package.
var packageUrl = '${packagesUrl}/touchpaper.zip'

// Flex takes these from functionAppConfig. There is no content share, since Azure Files needs a key.
var premiumSettings = [
  { name: 'FUNCTIONS_EXTENSION_VERSION', value: '~4' }
  { name: 'FUNCTIONS_WORKER_RUNTIME', value: 'custom' }
  { name: 'WEBSITE_RUN_FROM_PACKAGE', value: packageUrl }
  { name: 'WEBSITE_RUN_FROM_PACKAGE_BLOB_MI_RESOURCE_ID', value: identityId }
]

resource farm 'Microsoft.Web/serverfarms@2023-12-01' = {
  name: name
  location: location
  kind: isPremium ? 'elastic' : 'functionapp'
  sku: isPremium ? { name: 'EP1', tier: 'ElasticPremium' } : { name: 'FC1', tier: 'FlexConsumption' }
  // Some regions allow Premium no more than 20 instances of Linux.
  properties: { reserved: true, maximumElasticWorkerCount: isPremium ? 20 : null }
}

resource app 'Microsoft.Web/sites@2023-12-01' = {
  name: name
  location: location
  kind: 'functionapp,linux'
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${identityId}': {} } }
  properties: {
    serverFarmId: farm.id
    httpsOnly: true
    keyVaultReferenceIdentity: identityId
    virtualNetworkSubnetId: empty(subnetId) ? null : subnetId
    // Premium would otherwise use the subnet for private addresses alone.
    vnetRouteAllEnabled: isPremium ? !empty(subnetId) : null
    functionAppConfig: isPremium
      ? null
      : {
          runtime: { name: 'custom', version: '1.0' }
          deployment: {
            storage: {
              type: 'blobContainer'
              value: packagesUrl
              authentication: { type: 'UserAssignedIdentity', userAssignedIdentityResourceId: identityId }
            }
          }
          scaleAndConcurrency: {
            instanceMemoryMB: instanceMemory
            maximumInstanceCount: 40
            alwaysReady: alwaysReady == 0 ? [] : [{ name: 'http', instanceCount: alwaysReady }]
          }
        }
    siteConfig: {
      minTlsVersion: '1.2'
      ipSecurityRestrictions: callers
      appSettings: concat(settings, isPremium ? premiumSettings : [])
      linuxFxVersion: isPremium ? '' : null
      use32BitWorkerProcess: isPremium ? false : null
      ftpsState: isPremium ? 'Disabled' : null
      minimumElasticInstanceCount: isPremium ? max(alwaysReady, 1) : null
    }
  }
}

resource noPasswords 'Microsoft.Web/sites/basicPublishingCredentialsPolicies@2023-12-01' = {
  parent: app
  name: 'scm'
  properties: { allow: false }
}

var usesEntra = signIn == 'entra'
var entra = {
  enabled: true
  registration: {
    clientId: entraClientId
    openIdIssuer: uri(environment().authentication.loginEndpoint, '${tenant().tenantId}/v2.0')
  }
  validation: { allowedAudiences: [entraClientId, 'api://${entraClientId}'] }
}

// It is deployed with keys too, since leaving it out would leave authentication on.
resource authentication 'Microsoft.Web/sites/config@2023-12-01' = {
  parent: app
  name: 'authsettingsV2'
  properties: {
    platform: { enabled: usesEntra }
    globalValidation: {
      requireAuthentication: usesEntra
      unauthenticatedClientAction: usesEntra ? 'Return401' : 'AllowAnonymous'
      // A browser has no token, so the fleet page checks a pass of its own.
      excludedPaths: ['/api/v1/fleet']
    }
    identityProviders: { azureActiveDirectory: usesEntra ? entra : { enabled: false } }
  }
}

output host string = app.properties.defaultHostName
output packageUrl string = packageUrl
