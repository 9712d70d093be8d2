#!/usr/bin/env bash
# A real Kubernetes of one node, for the trials and benchmarks of forks in pods.
#
# It runs in network, mount, PID and cgroup namespaces of its own, so it has no route to any other host and leaves
# nothing behind. It needs Debian on x86-64, root, cgroup v1 and micromamba. CLUSTER_DIR names its directory.
#
#   cluster.sh check          says why this machine cannot run it, and then exits with 1
#   cluster.sh install        fetches the programs from conda-forge and Debian
#   cluster.sh up             starts it, with the images localhost/bare:1 and localhost/work:1
#   cluster.sh run PROGRAM…   runs a program on its network, with its kubectl and its administrator's login
#   cluster.sh down           ends it
#   cluster.sh with PROGRAM…  does up, run and down
set -euo pipefail

script=$(readlink -f "$0")
top=${CLUSTER_DIR:-$(dirname "$script")/../target/ci-tools/cluster}
top=$(readlink -m "$top")
state=$top/state
address=10.99.0.1
controllers=(cpu cpuacct cpuset memory devices freezer blkio pids)
export PATH=$top/env/bin:$top/deb/usr/bin:$PATH:/usr/sbin KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/cache

check() {
    local lack=
    [ -d /sys/fs/cgroup/memory ] || lack="cgroup v1"
    unshare --net --mount --pid --cgroup --fork true 2> /dev/null || lack="the right to make namespaces"
    [ "$(id -u)" = 0 ] || lack=root
    [ "$(uname -m)" = x86_64 ] || lack=x86-64
    [ -z "$lack" ] || { echo "the cluster needs $lack"; exit 1; }
}

install() {
    [ -d "$top/env" ] || micromamba create -q -y -p "$top/env" -c conda-forge \
        kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd runc cni-plugins
    # These are only unpacked, so that no service starts on this machine.
    mkdir -p "$top/packages"
    cd "$top/packages"
    apt-get -qq -o APT::Sandbox::User=root download containerd busybox-static
    for package in *.deb; do
        dpkg-deb -x "$package" "$top/deb"
    done
}

# Makes an image of one layer from a directory, since no registry can be reached.
import_image() {
    local name=$1 files=$2 archive=$state/archive
    mkdir -p "$archive"
    tar -C "$files" -cf "$archive/layer.tar" .
    cat > "$archive/config.json" <<EOF
{"architecture": "amd64", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": ["/bin/sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum < "$archive/layer.tar" | cut -c1-64)"]}}
EOF
    echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$name\"], \"Layers\": [\"layer.tar\"]}]" > "$archive/manifest.json"
    tar -C "$archive" -c layer.tar config.json manifest.json | ctr -n k8s.io images import -
}

# `bare` is a static BusyBox, with no C library. `work` adds this machine's bash, git, Python, tar and head.
make_images() {
    local files=$state/files
    mkdir -p "$files"/{bin,etc,root,tmp,usr/bin,usr/lib}
    chmod 1777 "$files/tmp"
    chmod 700 "$files/root"
    echo 'root:x:0:0::/root:/bin/sh' > "$files/etc/passwd"
    cp "$top/deb/bin/busybox" "$files/bin/"
    for applet in $("$files/bin/busybox" --list | grep -vx busybox); do
        ln -s busybox "$files/bin/$applet"
    done
    import_image localhost/bare:1 "$files"

    local python
    python=$(basename "$(readlink -f /usr/bin/python3)")
    cp -L /usr/bin/{bash,env,git,head,python3,tar} "$files/usr/bin/"
    cp -a "/usr/lib/$python" "$files/usr/lib/"
    ldd "$files"/usr/bin/* "$files/usr/lib/$python"/lib-dynload/* | grep -oP '/\S+(?= \(0x)' | sort -u |
        xargs cp -L --parents -t "$files"
    import_image localhost/work:1 "$files"
}

up() {
    rm -rf "$state"
    mkdir -p "$state"
    (
        # A child of this process's cgroup in each hierarchy. The limits above still hold, and cannot be changed from it.
        while IFS=: read -r _ controller path; do
            controller=${controller#name=}
            group=/sys/fs/cgroup/${controller:-unified}${path%/}/toolcrib-cluster-$$
            mkdir -p "$group"
            echo "$group" >> "$state/cgroups"
            if [ "$controller" = cpuset ]; then
                cat "$group/../cpuset.cpus" > "$group/cpuset.cpus"
                cat "$group/../cpuset.mems" > "$group/cpuset.mems"
            fi
            echo $BASHPID > "$group/cgroup.procs"
        done <<< "$(cat /proc/self/cgroup)"
        exec setsid unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc "$script" inside
    ) > "$state/log" 2>&1 < /dev/null &

    local starter=$!
    until [ -e "$state/ready" ]; do
        pgrep -P $starter > "$state/pid" || true
        if ! kill -0 $starter 2> /dev/null || [ $SECONDS -gt 300 ]; then
            tail -n 5 "$state/log" "$state"/*.log
            down
            exit 1
        fi
        sleep 0.5
    done
}

# Gives the new namespaces what a node's machine would have.
prepare_node() {
    hostname node
    ip link set lo up
    ip link add node0 type veth peer name node1
    ip address add $address/24 dev node0
    ip link set node0 up
    ip link set node1 up

    for directory in /run /var/lib /var/log /sys/fs/cgroup; do
        mount -t tmpfs tmpfs $directory
    done
    for controller in "${controllers[@]}"; do
        mkdir "/sys/fs/cgroup/$controller"
        mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/$controller"
    done
    mkdir /sys/fs/cgroup/{systemd,unified}
    mount -t cgroup -o none,name=systemd cgroup /sys/fs/cgroup/systemd
    mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified
    # These mounts are already cut off from the machine's.
    mount --make-rshared /

    # The kubelet would set these for the whole machine, so it is shown files that already say what it wants.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        stand_in=$(mktemp -p /run)
        echo "${setting#*=}" > "$stand_in"
        mount --bind "$stand_in" "/proc/sys/${setting%=*}"
    done
}

write_settings() {
    local token
    token=$(openssl rand -hex 16)
    openssl genrsa -out accounts.key 2048
    echo "$token,admin,admin,system:masters" > tokens.csv
    touch resolv.conf
    mkdir cni

    cat > kubeconfig <<EOF
{"apiVersion": "v1", "kind": "Config", "current-context": "trial",
 "contexts": [{"name": "trial", "context": {"cluster": "trial", "user": "admin"}}],
 "clusters": [{"name": "trial",
               "cluster": {"server": "https://$address:6443", "certificate-authority": "$state/certs/apiserver.crt"}}],
 "users": [{"name": "admin", "user": {"token": "$token"}}]}
EOF
    cat > cni/pods.conflist <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true, "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}]}
EOF
    cat > containerd.toml <<EOF
version = 2
root = "$state/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/bare:1"
restrict_oom_score_adj = true
cni = { bin_dir = "$top/env/lib/cni", conf_dir = "$state/cni" }
EOF
    cat > kubelet.json <<EOF
{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
 "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
 "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
 "authorization": {"mode": "AlwaysAllow"}, "cgroupsPerQOS": false, "enforceNodeAllocatable": [],
 "failSwapOn": false, "makeIPTablesUtilChains": false, "oomScoreAdj": 0, "resolvConf": "$state/resolv.conf",
 "imageGCHighThresholdPercent": 100, "evictionHard": {"memory.available": "1Mi"},
 "localStorageCapacityIsolation": false, "volumePluginDir": "$state/volume-plugins"}
EOF
}

# Runs a command until it succeeds.
await() {
    until "$@" > /dev/null 2>&1; do
        sleep 0.5
    done
}

# The first process of the cluster's namespaces.
inside() {
    prepare_node
    cd "$state"
    write_settings

    containerd -c containerd.toml > containerd.log 2>&1 &
    etcd --data-dir /var/lib/etcd > etcd.log 2>&1 &
    kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --advertise-address $address \
        --service-cluster-ip-range 10.96.0.0/24 --token-auth-file tokens.csv --authorization-mode RBAC \
        --service-account-issuer https://kubernetes.default.svc --service-account-key-file accounts.key \
        --service-account-signing-key-file accounts.key --kubelet-preferred-address-types InternalIP > api.log 2>&1 &
    await ctr version
    make_images

    await kubectl get --raw /readyz
    kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
        --flex-volume-plugin-dir volume-plugins --service-account-private-key-file accounts.key \
        --root-ca-file certs/apiserver.crt > controller.log 2>&1 &
    kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 > scheduler.log 2>&1 &
    kubelet --config kubelet.json --kubeconfig kubeconfig --node-ip $address > kubelet.log 2>&1 &

    await kubectl wait --for=condition=Ready node/node --timeout=5s
    await kubectl get serviceaccount default
    kubectl label namespace default pod-security.kubernetes.io/enforce=restricted
    touch ready
    wait
}

down() {
    # The end of a PID namespace's first process ends all the others, and with them the mounts and the network.
    local pid
    pid=$(cat "$state/pid")
    if [ -n "$pid" ]; then
        kill -9 "$pid"
        await test ! -e "/proc/$pid"
    fi
    await xargs -a "$state/cgroups" -I{} sh -c '[ ! -d "$1" ] || find "$1" -depth -type d -delete' sh {}
    rm -rf "$state"
}

# The program gets none of the user's variables, so it can find no other cluster's login.
run() {
    mkdir -p "$state/home"
    nsenter --target "$(cat "$state/pid")" --net env -i PATH="$PATH" HOME="$state/home" KUBECONFIG="$KUBECONFIG" \
        IN_TRIAL_CLUSTER=1 ${TOOLCRIB_BIN:+TOOLCRIB_BIN="$TOOLCRIB_BIN"} ${CI:+CI="$CI"} "$@"
}

with() {
    up
    trap down EXIT
    run "$@"
}

case ${1:-} in
check | install | up | inside | run | down | with) "$@" ;;
*) sed -n '2,/^set/s/^# \?//p' "$script" && exit 2 ;;
esac
