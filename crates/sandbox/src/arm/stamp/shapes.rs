//! The properties that a stamp's types accept, in the notation of [`crate::arm::shape`].
//!
//! Each is what the profile `2020-09-01-hybrid` has of the public cloud's shape, less what a stamp
//! is documented to lack or is not known to have.

pub const ASSIGNMENT: &[&str] =
    &["!properties{!roleDefinitionId !principalId ~scope ~createdOn ~createdBy}"];

pub const ROLE: &[&str] = &["!properties{!roleName description type !assignableScopes[]
    !permissions[{actions[] notActions[]}]}"];

pub const AVAILABILITY_SET: &[&str] = &["sku{name}
    properties{platformFaultDomainCount# platformUpdateDomainCount# ~virtualMachines*}"];

pub const DISK: &[&str] = &["~managedBy sku{name=Standard_LRS|Premium_LRS ~tier}
    !properties{!creationData{!createOption=Empty|FromImage} !diskSizeGB# osType=Linux|Windows
        hyperVGeneration=V1 ~diskState encryption{type=EncryptionAtRestWithPlatformKey}}"];

pub const SNAPSHOT: &[&str] = &["!properties{!creationData{!createOption=Copy !sourceResourceId}}"];

pub const IMAGE: &[&str] = &["!properties{hyperVGeneration=V1 !storageProfile{!osDisk{
    !osType=Linux|Windows !osState=Generalized|Specialized blobUri diskSizeGB#
    caching=None|ReadOnly|ReadWrite storageAccountType=Standard_LRS|Premium_LRS}}}"];

const PROFILE: &str = "licenseType diagnosticsProfile{bootDiagnostics{enabled? storageUri}}";

const OS: &str = crate::arm::providers::compute::shapes::OS;

/// It leaves `osDisk` open.
const STORAGE: &str =
    "!storageProfile{!imageReference{id publisher offer sku version ~exactVersion}
    !osDisk{!createOption=FromImage osType=Linux|Windows";

/// It leaves `managedDisk` open.
const ANY_DISK: &str = "name caching=None|ReadOnly|ReadWrite diskSizeGB#
    managedDisk{storageAccountType=Standard_LRS|Premium_LRS";

pub const MACHINE: &[&str] = &[
    "~resources* !properties{~vmId ~instanceView* !hardwareProfile{!vmSize} availabilitySet@
        !networkProfile{!networkInterfaces[{!id properties{primary?}}]}",
    PROFILE,
    "!osProfile{!computerName",
    OS,
    "}",
    STORAGE,
    ANY_DISK,
    "~id}} dataDisks[{!lun# !createOption=Empty|Attach",
    ANY_DISK,
    "id}}]}}",
];

pub const EXTENSION: &str = "!properties{!publisher !type !typeHandlerVersion
    autoUpgradeMinorVersion? settings* protectedSettings* ~instanceView*}";

pub const SCALE_SET: &[&str] = &[
    "!sku{!name tier !capacity#} !properties{~uniqueId overprovision? singlePlacementGroup?
        !upgradePolicy{!mode=Manual|Automatic} !virtualMachineProfile{
        !networkProfile{!networkInterfaceConfigurations[{!name !properties{
            primary? enableAcceleratedNetworking? networkSecurityGroup@ dnsSettings{dnsServers[]}
            !ipConfigurations[{!name !properties{!subnet@ primary? privateIPAddressVersion=IPv4
                loadBalancerBackendAddressPools[@] loadBalancerInboundNatPools[@]}}]}}]}",
    PROFILE,
    "extensionProfile{extensions[{!name",
    EXTENSION,
    "}]} !osProfile{!computerNamePrefix",
    OS,
    "}",
    STORAGE,
    ANY_DISK,
    "}} dataDisks[{!lun# !createOption=Empty",
    ANY_DISK,
    "}}]}}}",
];

pub const VAULT: &[&str] = &["!properties{!tenantId !sku{!family=A !name=standard} ~vaultUri
    !accessPolicies[{!tenantId !objectId !permissions{keys[] secrets[] certificates[]}}]
    enabledForDeployment? enabledForDiskEncryption? enabledForTemplateDeployment?}"];

/// It leaves `properties` open.
pub const RECORD: &str = "!properties{!TTL# metadata* ~fqdn";

pub const NAT_RULE: &str = "!properties{!frontendIPConfiguration@ !protocol=Tcp|Udp !backendPort#
    !frontendPort# idleTimeoutInMinutes# enableFloatingIP? enableTcpReset? ~backendIPConfiguration*}";

pub const BALANCER: &[&str] = &[
    "sku{name=Basic|Standard} properties{
        frontendIPConfigurations[{!name !properties{publicIPAddress@ subnet@ privateIPAddress
            privateIPAllocationMethod=Static|Dynamic
            ~loadBalancingRules* ~outboundRules* ~inboundNatRules*}}]
        probes[{!name !properties{!protocol=Tcp|Http|Https !port# requestPath intervalInSeconds#
            numberOfProbes# ~loadBalancingRules*}}]
        loadBalancingRules[{!name !properties{!frontendIPConfiguration@ backendAddressPool@ probe@
            !protocol=Tcp|Udp|All !frontendPort# backendPort# idleTimeoutInMinutes#
            enableFloatingIP? enableTcpReset? disableOutboundSnat?
            loadDistribution=Default|SourceIP|SourceIPProtocol}}]
        outboundRules[{!name !properties{!frontendIPConfigurations[@] !backendAddressPool@
            !protocol=Tcp|Udp|All allocatedOutboundPorts# idleTimeoutInMinutes# enableTcpReset?}}]
        inboundNatPools[{!name !properties{!frontendIPConfiguration@ !protocol=Tcp|Udp !backendPort#
            !frontendPortRangeStart# !frontendPortRangeEnd# idleTimeoutInMinutes# enableFloatingIP?}}]
        backendAddressPools[{!name properties{~backendIPConfigurations* ~loadBalancingRules*
            ~outboundRules*}}]
        inboundNatRules[{!name",
    NAT_RULE,
    "}]}",
];

pub const INTERFACE: &[&str] = &["!properties{enableAcceleratedNetworking? networkSecurityGroup@
    dnsSettings{dnsServers[] ~appliedDnsServers*} ~virtualMachine*
    !ipConfigurations[{!name !properties{!subnet@ primary? privateIPAddress
        privateIPAllocationMethod=Static|Dynamic privateIPAddressVersion=IPv4 publicIPAddress{!id}
        loadBalancerBackendAddressPools[@] loadBalancerInboundNatRules[@]}}]}"];

pub const SECURITY_RULE: &str = "!properties{description !priority# !access=Allow|Deny
    !direction=Inbound|Outbound !protocol=Tcp|Udp|*
    sourceAddressPrefix sourceAddressPrefixes[] sourcePortRange sourcePortRanges[]
    destinationAddressPrefix destinationAddressPrefixes[] destinationPortRange destinationPortRanges[]}";

pub const SECURITY_GROUP: &[&str] = &[
    "properties{~defaultSecurityRules* ~subnets* ~networkInterfaces* securityRules[{!name",
    SECURITY_RULE,
    "}]}",
];

pub const PUBLIC_IP: &[&str] = &["sku{name=Basic|Standard} properties{
    publicIPAllocationMethod=Static|Dynamic publicIPAddressVersion=IPv4 idleTimeoutInMinutes#
    dnsSettings{domainNameLabel ~fqdn} ~ipAddress ~ipConfiguration*}"];

pub const SUBNET: &str =
    "properties{addressPrefix networkSecurityGroup@ routeTable@ ~ipConfigurations*}";

pub const NETWORK: &[&str] = &[
    "!properties{!addressSpace{!addressPrefixes[]} dhcpOptions{dnsServers[]}
        ~virtualNetworkPeerings* subnets[{!name",
    SUBNET,
    "}]}",
];

/// OpenShift's installer sends a stamp both `allow…` properties, and no later TLS than this.
pub const ACCOUNT: &[&str] = &["!kind=Storage !sku{!name=Standard_LRS ~tier} properties{
    supportsHttpsTrafficOnly? allowBlobPublicAccess? allowSharedKeyAccess? minimumTlsVersion=TLS1_0
    encryption{keySource=Microsoft.Storage services{blob{enabled?}}}
    ~primaryEndpoints ~primaryLocation ~creationTime}"];
