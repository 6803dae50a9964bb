"""A controller and two nodes on 127.0.0.1, with no control groups and no accounting."""

import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from serving import until

NODES = ["node0", "node1"]
CONFIGURATION = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=1000
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
CommunicationParameters=NoAddrCache
ReturnToService=2
MaxArraySize=3
NodeName=DEFAULT CPUs=1 RealMemory=2000
NodeName=node0 NodeHostname={host} NodeAddr=127.0.0.1 Port=6820
NodeName=node1 NodeHostname={host} NodeAddr=127.0.0.1 Port=6821
PartitionName=all Nodes=ALL Default=YES
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}

    def call(self, *words):
        return subprocess.check_output(words, env=self.environment, text=True)

    @contextmanager
    def daemon(self, *words):
        with subprocess.Popen(words, env=self.environment) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def running(self):
        folder = self.folder
        host = socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder, host=host))
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        munge_flags = [f"--{flag}={folder}/munge.{suffix}" for flag, suffix in files.items()]
        with ExitStack() as stack:
            daemons = []

            def start(*words):
                daemons.append(stack.enter_context(self.daemon(*words)))

            def wait_for(condition):
                until(lambda: any(each.poll() is not None for each in daemons) or condition())
                assert all(each.poll() is None for each in daemons), "a daemon has ended"

            start("/usr/sbin/munged", "--foreground", "--force", *munge_flags)
            wait_for((folder / "munge.socket").exists)
            start("/usr/sbin/slurmctld", "-D")
            for node in NODES:
                start("/usr/sbin/slurmd", "-D", "-N", node)
            wait_for(self.is_idle)
            stack.callback(self.cancel_all)
            yield self

    def is_idle(self):
        try:
            return self.call("sinfo", "-hN", "-o%T").split() == ["idle"] * len(NODES)
        except subprocess.CalledProcessError:
            return False

    def cancel_all(self):
        self.call("scancel", "--partition=all")
        until(lambda: not self.call("squeue", "--noheader"))
