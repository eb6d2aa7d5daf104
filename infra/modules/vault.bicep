// Holds the sealing key, without which no cluster's secrets can be read, and the webhook's settings.

param name string
param location string
param principalId string
@secure()
param sealingKey string
@secure()
param webhookUrl string
@secure()
param webhookSecret string

// Every cloud has this version of the API, and the older ones retire on 27 February 2027.
// Older Bicep has no types for it.
#disable-next-line BCP081
resource vault 'Microsoft.KeyVault/vaults@2026-02-01' = {
  name: name
  location: location
  properties: {
    tenantId: tenant().tenantId
    sku: { family: 'A', name: 'standard' }
    enableRbacAuthorization: true
    enablePurgeProtection: true
  }
}

#disable-next-line BCP081
resource sealing 'Microsoft.KeyVault/vaults/secrets@2026-02-01' = if (!empty(sealingKey)) {
  parent: vault
  name: 'sealing-key'
  properties: { value: sealingKey }
}

#disable-next-line BCP081
resource webhook 'Microsoft.KeyVault/vaults/secrets@2026-02-01' = if (!empty(webhookUrl)) {
  parent: vault
  name: 'webhook-url'
  properties: { value: webhookUrl }
}

#disable-next-line BCP081
resource signing 'Microsoft.KeyVault/vaults/secrets@2026-02-01' = if (!empty(webhookSecret)) {
  parent: vault
  name: 'webhook-secret'
  properties: { value: webhookSecret }
}

// Key Vault Secrets User.
var role = '4633458b-17de-408a-b874-0445c86b69e6'

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(vault.id, principalId, role)
  scope: vault
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    principalId: principalId
    principalType: 'ServicePrincipal'
  }
}

output url string = vault.properties.vaultUri
