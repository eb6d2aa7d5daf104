# Makes this Windows machine a node. Data follows the code, as "#file MODE PATH BASE64" lines.
param([string] $Secrets)

$ErrorActionPreference = 'Stop'
$Folder = 'C:\k'
$Containerd = "$env:ProgramFiles\containerd"

function ConvertFrom-Base64([string] $Text) {
    [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($Text))
}

# Unlike Set-Content, this writes no byte-order mark.
function Write-Text([string] $Path, [string] $Text) {
    New-Item -ItemType Directory -Force (Split-Path $Path) | Out-Null
    [IO.File]::WriteAllText($Path, $Text)
}

function Invoke-Program([string] $Program, [string[]] $Arguments, [int] $Times = 1) {
    # Windows PowerShell would otherwise take any line on stderr for a failure.
    $ErrorActionPreference = 'Continue'
    $null = Get-Command $Program -ErrorAction Stop
    foreach ($attempt in 1..$Times) {
        & $Program @Arguments 2>&1 | ForEach-Object { "$_" } | Out-Host
        if ($LASTEXITCODE -eq 0) { return }
        if ($attempt -lt $Times) { Start-Sleep 5 }
    }
    throw "$Program $Arguments ended with $LASTEXITCODE"
}

function Get-Settings {
    Get-Content -Raw -Encoding UTF8 "$Folder\settings.json" | ConvertFrom-Json
}

function Get-Secrets {
    Get-Content -Raw "$Folder\secrets.json" | ConvertFrom-Json
}

# Only curl and containerd get the proxy's variables. kubeadm and the kubelet call the cluster.
function Invoke-Curl([string[]] $Arguments, [int] $Times) {
    $variables = @((Get-Secrets).proxy)
    if (-not (Get-Settings).checksRevocation) { $Arguments += '--ssl-no-revoke' }
    try {
        foreach ($variable in $variables) {
            $name, $value = $variable -split '=', 2
            Set-Item "env:$name" $value
        }
        Invoke-Program curl.exe $Arguments $Times
    } finally {
        foreach ($variable in $variables) { Remove-Item "env:$($variable.Split('=')[0])" }
    }
}

function Get-Authorities {
    if (-not (Test-Path "$Folder\trust.pem")) { return }
    $pem = Get-Content -Raw "$Folder\trust.pem"
    foreach ($block in [regex]::Matches($pem, '-----BEGIN CERTIFICATE-----([^-]+)')) {
        [Security.Cryptography.X509Certificates.X509Certificate2]::new([Convert]::FromBase64String($block.Groups[1].Value))
    }
}

function Add-Authorities {
    $store = [Security.Cryptography.X509Certificates.X509Store]::new('Root', 'LocalMachine')
    foreach ($certificate in Get-Authorities) {
        $store.Open('ReadWrite')
        $store.Add($certificate)
        $store.Close()
    }
}

function Set-ContainerdProxy {
    $variables = @((Get-Secrets).proxy)
    if (-not $variables) { return }
    $key = 'HKLM:\SYSTEM\CurrentControlSet\Services\containerd'
    # The value holds the password, so only the system and administrators may read the key.
    $rights = Get-Acl $key
    $rights.SetSecurityDescriptorSddlForm('D:P(A;CI;KA;;;SY)(A;CI;KA;;;BA)', 'Access')
    Set-Acl $key $rights
    New-ItemProperty $key Environment -PropertyType MultiString -Value ([string[]] $variables) -Force | Out-Null
}

function Get-Checked([string] $Url, [string] $ChecksumUrl, [string] $Path) {
    $options = '--fail', '--silent', '--show-error', '--location', '--max-time', '300', '--output', "$Path.part"
    Invoke-Curl ($options + $ChecksumUrl) 10
    $wanted = (-split (Get-Content -Raw "$Path.part"))[0]
    Invoke-Curl ($options + $Url) 10
    $found = (Get-FileHash -Algorithm SHA256 "$Path.part").Hash
    if ($found -ne $wanted) { throw "$Url has the checksum $found, not $wanted" }
    Move-Item -Force "$Path.part" $Path
}

function Expand-Data {
    foreach ($private in $Folder, 'C:\etc\kubernetes', 'C:\var\lib\kubelet') {
        New-Item -ItemType Directory -Force $private | Out-Null
        # Only the system and administrators.
        Invoke-Program icacls.exe $private, '/inheritance:r', '/grant:r', '*S-1-5-18:(OI)(CI)F', '*S-1-5-32-544:(OI)(CI)F'
    }
    foreach ($line in (Get-Content $PSCommandPath) -like '#file *') {
        $null, $null, $path, $contents = $line -split ' '
        Write-Text $path (ConvertFrom-Base64 $contents)
    }
    Write-Text "$Folder\secrets.json" (ConvertFrom-Base64 $Secrets)
}

function Disable-OldTls {
    $protocols = 'HKLM\SYSTEM\CurrentControlSet\Control\SecurityProviders\SCHANNEL\Protocols'
    foreach ($protocol in 'SSL 2.0', 'SSL 3.0', 'TLS 1.0', 'TLS 1.1') {
        foreach ($side in 'Client', 'Server') {
            Invoke-Program reg.exe 'add', "$protocols\$protocol\$side", '/v', 'Enabled', '/t', 'REG_DWORD', '/d', '0', '/f'
        }
    }
}

function Test-Outbound($Settings) {
    foreach ($registry in $Settings.outbound) {
        $options = '--silent', '--show-error', '--head', '--max-time', '5', '--output', 'NUL'
        try {
            Invoke-Curl ($options + "https://$registry/v2/") 20
        } catch {
            $script:Status = 50
            throw "cannot reach $registry. Check the subnet's egress, firewall and DNS servers."
        }
    }
}

# Custom data holds no secret, so the mirror's login comes from the kubelet's credentials.
function Get-ContainerdConfig {
    $config = Get-Content -Raw "$Folder\containerd.toml"
    $registry = (Get-Secrets).registry
    if (-not $registry) { return $config }
    $login = ($registry | ConvertFrom-Json).auths.PSObject.Properties.Value.auth
    $config.Replace('auth = ""', "auth = `"$login`"")
}

function Install-Programs($Settings) {
    $current = (Test-Path "$Folder\kubeadm.exe") -and
        (& "$Folder\kubeadm.exe" version --output short) -eq $Settings.version
    if (-not $current) { Get-Service kubelet -ErrorAction Ignore | Stop-Service -Force }
    # kubeadm comes last, because its version stands for all four.
    foreach ($program in 'kubelet', 'kube-proxy', 'kube-log-runner', 'kubeadm') {
        if (-not $current -or -not (Test-Path "$Folder\$program.exe")) {
            $url = "$($Settings.release)/$program.exe"
            Get-Checked $url "$url.sha256" "$Folder\$program.exe"
        }
    }
    if (-not (Get-Service containerd -ErrorAction Ignore)) {
        Get-Checked $Settings.containerd "$($Settings.containerd).sha256sum" "$Folder\containerd.tar.gz"
        New-Item -ItemType Directory -Force $Containerd | Out-Null
        Invoke-Program tar.exe '-xf', "$Folder\containerd.tar.gz", '--strip-components', '1', '-C', $Containerd
        # It may hold a login, so it stays in the folder that only administrators can read.
        Write-Text "$Folder\config.toml" (Get-ContainerdConfig)
        $path = [Environment]::GetEnvironmentVariable('Path', 'Machine')
        [Environment]::SetEnvironmentVariable('Path', "$path;$Containerd", 'Machine')
        Invoke-Program "$Containerd\containerd.exe" '--config', "$Folder\config.toml", '--register-service'
    }
}

# The extension cannot outlive a restart, so a task takes over from it.
function Resume-AfterRestart {
    $action = New-ScheduledTaskAction -Execute powershell.exe `
        -Argument "-NoProfile -ExecutionPolicy Bypass -File $Folder\provision.ps1"
    Write-Text "$Folder\provision.ps1" (Get-Content -Raw $PSCommandPath)
    Register-ScheduledTask touchpaper -Action $action -Trigger (New-ScheduledTaskTrigger -AtStartup) `
        -User SYSTEM -RunLevel Highest -Force | Out-Null
    Invoke-Program shutdown.exe '/r', '/t', '120'
}

function Register-Kubelet($Settings) {
    # An image's own service has other flags.
    if (Get-Service kubelet -ErrorAction Ignore) {
        Stop-Service kubelet -Force
        Invoke-Program sc.exe 'delete', 'kubelet'
    }
    New-Item -ItemType Directory -Force C:\var\log\kubelet, C:\etc\kubernetes\manifests, C:\etc\kubernetes\pki,
        C:\var\lib\kubelet\etc\kubernetes, C:\opt\cni\bin, C:\etc\cni\net.d | Out-Null
    # The kubelet takes /etc/kubernetes/pki to be relative to its configuration.
    if (-not (Test-Path C:\var\lib\kubelet\etc\kubernetes\pki)) {
        New-Item -ItemType SymbolicLink C:\var\lib\kubelet\etc\kubernetes\pki -Value C:\etc\kubernetes\pki | Out-Null
    }
    $command = "$Folder\kube-log-runner.exe --log-file=C:\var\log\kubelet\kubelet.log $Folder\kubelet.exe " +
        "--hostname-override=$($env:COMPUTERNAME.ToLower()) $($Settings.kubeletFlags -join ' ')"
    New-Service kubelet -BinaryPathName $command -DependsOn containerd -StartupType Automatic | Out-Null
    Invoke-Program sc.exe 'failure', 'kubelet', 'reset=', '0', 'actions=', 'restart/10000'
    if (-not (Get-NetFirewallRule -Name kubelet -ErrorAction Ignore)) {
        New-NetFirewallRule -Name kubelet -DisplayName kubelet -Protocol TCP -LocalPort 10250 | Out-Null
    }
}

function Join-Cluster($Settings) {
    Start-Service containerd
    if (Test-Path "$Folder\attempted") {
        Invoke-Program "$Folder\kubeadm.exe" 'reset', '--force', '--cri-socket', 'npipe:////./pipe/containerd-containerd'
    }
    Write-Text "$Folder\attempted" ''
    Register-Kubelet $Settings
    $given = Get-Secrets
    if ($given.registry) { Write-Text C:\var\lib\kubelet\config.json $given.registry }
    $join = Get-Content -Raw -Encoding UTF8 "$Folder\join.json" | ConvertFrom-Json
    $join.discovery.bootstrapToken.token = $given.token
    Write-Text "$Folder\join.yaml" ($join | ConvertTo-Json -Depth 10)
    Invoke-Program "$Folder\kubeadm.exe" 'join', '--config', "$Folder\join.yaml"
}

if (Test-Path "$Folder\done") {
    'This machine is already provisioned.'
    exit 0
}

$Status = 1
# A transcript begins with the command line, so it is kept where only administrators can read.
if ($Secrets) { Expand-Data }
Start-Transcript -Append "$Folder\touchpaper.log" | Out-Null
try {
    $settings = Get-Settings
    if ($settings.searchDomain) { Set-DnsClientGlobalSetting -SuffixSearchList $settings.searchDomain }
    Disable-OldTls
    Add-Authorities
    Test-Outbound $settings
    Install-Programs $settings
    Set-ContainerdProxy
    if ((Install-WindowsFeature Containers).RestartNeeded -eq 'Yes') {
        Resume-AfterRestart
    } else {
        Join-Cluster $settings
        Write-Text "$Folder\done" ''
        Unregister-ScheduledTask touchpaper -Confirm:$false -ErrorAction Ignore
    }
    $Status = 0
} catch {
    "Failed: $_" | Out-Host
    [Console]::Error.WriteLine("Failed: $_")
} finally {
    Stop-Transcript | Out-Null
}
exit $Status
