// Logs, and the alerts on them.

param name string
param location string
param principalId string
param busId string
param alertEmails string[]
param logsWithIdentity bool

resource workspace 'Microsoft.OperationalInsights/workspaces@2021-06-01' = {
  name: name
  location: location
  properties: { sku: { name: 'PerGB2018' }, retentionInDays: 30 }
}

resource insights 'Microsoft.Insights/components@2020-02-02' = {
  name: name
  location: location
  kind: 'web'
  properties: { Application_Type: 'web', WorkspaceResourceId: workspace.id, DisableLocalAuth: logsWithIdentity }
}

// Monitoring Metrics Publisher.
var role = '3913510d-42f4-4e42-8a64-420c390055eb'

resource grant 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(insights.id, principalId, role)
  scope: insights
  properties: {
    roleDefinitionId: subscriptionResourceId('Microsoft.Authorization/roleDefinitions', role)
    principalId: principalId
    principalType: 'ServicePrincipal'
  }
}

resource operators 'Microsoft.Insights/actionGroups@2022-06-01' = {
  name: name
  location: 'global'
  properties: {
    enabled: true
    groupShortName: 'touchpaper'
    emailReceivers: [for (address, index) in alertEmails: { name: 'operator-${index}', emailAddress: address }]
  }
}

// Any row raises an alert, one for each value of the columns in `by`. A window is at least twice
// the time between two lines about one trouble, or its alert would resolve and fire again.
var logAlerts = [
  {
    name: 'failed'
    says: 'An operation failed.'
    query: loadTextContent('../queries/failed.kql')
    by: ['cluster', 'operation', 'code']
    window: 'PT30M'
  }
  {
    name: 'stuck'
    says: 'An operation is 15 minutes overdue.'
    query: loadTextContent('../queries/stuck.kql')
    by: ['cluster']
    window: 'PT15M'
  }
  {
    name: 'unhealthy'
    says: 'A cluster is degraded or unreachable.'
    query: loadTextContent('../queries/unhealthy.kql')
    by: ['cluster']
    window: 'PT15M'
  }
  {
    name: 'orphans'
    says: 'A resource has our tag but no record, and may still be billed.'
    query: loadTextContent('../queries/orphans.kql')
    by: ['uid']
    window: 'PT2H'
  }
  {
    name: 'dead-letters'
    says: 'A message was given up on.'
    query: loadTextContent('../queries/dead-letters.kql')
    by: ['queue']
    window: 'PT30M'
  }
  {
    name: 'webhook'
    says: 'An event has waited over an hour for the webhook.'
    query: loadTextContent('../queries/webhook.kql')
    by: []
    window: 'PT15M'
  }
  {
    name: 'timer'
    says: 'A timer has stopped, so operations, expiry or upkeep have too.'
    query: loadTextContent('../queries/timer.kql')
    by: ['timer']
    window: 'PT15M'
  }
]

resource logged 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for alert in logAlerts: {
    name: '${name}-${alert.name}'
    location: location
    properties: {
      description: alert.says
      enabled: true
      severity: 2
      scopes: [workspace.id]
      evaluationFrequency: 'PT15M'
      windowSize: alert.window
      // The alert then mails when it fires and when it resolves, and not at each evaluation.
      autoMitigate: true
      // A new workspace has no tables yet.
      skipQueryValidation: true
      criteria: {
        allOf: [
          {
            query: alert.query
            dimensions: map(alert.by, column => { name: column, operator: 'Include', values: ['*'] })
            timeAggregation: 'Count'
            operator: 'GreaterThan'
            threshold: 0
          }
        ]
      }
      actions: { actionGroups: [operators.id] }
    }
  }
]

// An app that is down logs nothing, and drains nothing.
resource undrained 'Microsoft.Insights/metricAlerts@2018-03-01' = {
  name: '${name}-undrained'
  location: 'global'
  properties: {
    description: 'Dead letters are waiting.'
    enabled: true
    severity: 1
    scopes: [busId]
    evaluationFrequency: 'PT15M'
    windowSize: 'PT30M'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          name: 'waiting'
          criterionType: 'StaticThresholdCriterion'
          metricName: 'DeadletteredMessages'
          timeAggregation: 'Maximum'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: [{ actionGroupId: operators.id }]
  }
}

// This reads nothing. Where local authentication is on, it lets its holder send logs.
output address string = insights.properties.ConnectionString
