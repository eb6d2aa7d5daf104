// The queues.

param name string
param location string
param principalId string
param tier string
param queues string[]

resource namespace 'Microsoft.ServiceBus/namespaces@2021-11-01' = {
  name: name
  location: location
  sku: { name: tier }
  properties: { disableLocalAuth: true }
}

resource triggers 'Microsoft.ServiceBus/namespaces/queues@2021-11-01' = [
  for queue in queues: {
    parent: namespace
    name: queue
    properties: {
      lockDuration: 'PT1M'
      maxDeliveryCount: 10
      defaultMessageTimeToLive: 'P14D'
      // An expired ticket is sent again by the timer, but a user's request must not vanish.
      deadLetteringOnMessageExpiration: queue == 'requests'
    }
  }
]

// It may have no reader, so its messages expire.
resource events 'Microsoft.ServiceBus/namespaces/queues@2021-11-01' = {
  parent: namespace
  name: 'events'
  properties: { defaultMessageTimeToLive: 'P7D', deadLetteringOnMessageExpiration: false }
}

// Azure Service Bus Data Owner. With less, an idle app has been seen to ignore messages:
// https://github.com/Azure/azure-functions-host/issues/8261
var role = '090c5cfd-751d-490a-894a-3ce6f1109419'

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(namespace.id, principalId, role)
  scope: namespace
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    principalId: principalId
    principalType: 'ServicePrincipal'
  }
}

output id string = namespace.id
// The endpoint is like https://HOST:443/.
output host string = split(split(namespace.properties.serviceBusEndpoint, '/')[2], ':')[0]
