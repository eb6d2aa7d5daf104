// Holds the records, the package and the Functions host's own state.

param name string
param location string
param principalId string
param publisherId string

resource account 'Microsoft.Storage/storageAccounts@2023-05-01' = {
  name: name
  location: location
  kind: 'StorageV2'
  sku: { name: 'Standard_LRS' }
  properties: {
    allowBlobPublicAccess: false
    allowSharedKeyAccess: false
    minimumTlsVersion: 'TLS1_2'
    supportsHttpsTrafficOnly: true
  }

  resource blobs 'blobServices' = {
    name: 'default'
    properties: { containerDeleteRetentionPolicy: { enabled: true, days: 7 } }

    resource packages 'containers' = {
      name: 'packages'
    }
  }
}

// Storage Blob Data Owner, which the Functions host requires.
var role = 'b7e6dc6d-f1e8-4753-8033-0f276bb0955b'

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(account.id, principalId, role)
  scope: account
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    principalId: principalId
    principalType: 'ServicePrincipal'
  }
}

// Storage Blob Data Contributor. Without shared keys, even an Owner needs it to upload.
var publisherRole = 'ba92f5b4-2d11-453d-a403-e96b0029c9fe'

resource publishes 'Microsoft.Authorization/roleAssignments@2022-04-01' = if (!empty(publisherId)) {
  name: guid(account::blobs::packages.id, publisherId, publisherRole)
  // The container alone, so that the role does not reach the records.
  scope: account::blobs::packages
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', publisherRole)
    principalId: publisherId
  }
}

output urls object = account.properties.primaryEndpoints
output packagesUrl string = '${account.properties.primaryEndpoints.blob}${account::blobs::packages.name}'
