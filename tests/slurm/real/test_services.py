"""Services, whose replicas are Slurm's jobs."""

import urllib.request
from pathlib import Path

from site_under_test import ALICE, Site, until

# It answers with its second argument, and with an error while there is a file `sick-PORT`.
SERVICE = """
[[services]]
name = "chat"
user = "{user}"
gpus_per_replica = 2
headroom = 0
max_gpus = 8
command = ["perl", "-MIO::Socket::INET", "-e", '''
  $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 5, ReuseAddr => 1);
  while ($c = $server->accept) {{
    1 while <$c> =~ /\\S/;
    $status = -e "{work}/sick-$ARGV[0]" ? "503 Sick" : "200 OK";
    print $c "HTTP/1.0 $status\\r\\n\\r\\n$ARGV[1]";
    close $c
  }}
  ''', "{{port}}", "$(not a command); *"]
"""


def ports(site: Site, state: str = "serving") -> list[int]:
    replicas = site.ask("queue")["services"][0]["replicas"]
    return sorted(replica["port"] for replica in replicas if replica["state"] == state)


def answers(port: int) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        return bool(opener.open(f"http://127.0.0.1:{port}").read() == b"$(not a command); *")
    except OSError:
        return False


def replica_jobs(site: Site) -> list[str]:
    return site.run("squeue", "--noheader", "--format=%i", "--name=chat").split()


def test_a_service_has_its_replicas_as_jobs(site: Site) -> None:
    config = SERVICE.format(user=ALICE, work=site.work) + "[time_slice]\ngrace = 2\n"
    site.start_allot(config)
    site.allot("demand", "chat", "4")
    until("two answer", lambda: len(ports(site)) == 2 and all(map(answers, ports(site))))
    jobs = replica_jobs(site)

    site.stop_allot()
    site.start_allot(config)
    assert len(ports(site)) == 2
    site.run("scancel", jobs[0])
    until("it is replaced", lambda: len(site.allocations()) == 3 and len(ports(site)) == 2)
    assert site.field(jobs[1], "State") == "RUNNING"

    site.allot("demand", "chat", "0")
    until("the replicas have gone", lambda: site.count("running") == 0)


def test_a_replica_serves_only_while_it_is_healthy(site: Site) -> None:
    sick = Path("sick-24000")
    sick.touch()
    site.start_allot(SERVICE.format(user=ALICE, work=site.work) + 'health = "/health"\n')
    site.allot("demand", "chat", "2")
    until("it runs", lambda: site.count("running") == 1)
    site.lets_cycles_pass()
    assert ports(site, "warming") == [24000]
    sick.unlink()
    until("it serves", lambda: ports(site) == [24000])

    [first] = replica_jobs(site)
    sick.touch()
    site.reaches(first, "CANCELLED")
    assert f"job {first} failed its health check" in site.log()
    sick.unlink()
    until("another serves", lambda: ports(site) and replica_jobs(site) != [first])


def test_replicas_are_listed_taken_off_and_rolled(site: Site) -> None:
    balancer = (
        f'echo "$@" > {site.work}/new; mv {site.work}/new {site.work}/list; cat {site.work}/busy'
    )
    config = SERVICE.format(user=ALICE, work=site.work) + (
        f"health = '/health'\nbalancer_command = ['sh', '-c', '{balancer}', 'sh']\n"
    )
    listed, busy = Path("list"), Path("busy")
    busy.touch()

    def lists(wanted: list[int]) -> bool:
        addresses = listed.read_text().split() if listed.exists() else []
        return [int(address.rpartition(":")[2]) for address in addresses] == wanted

    site.start_allot(config)
    site.allot("demand", "chat", "4")
    until("both are listed", lambda: lists([24000, 24001]))
    old = replica_jobs(site)

    busy.write_text(listed.read_text())
    site.stop_allot()
    site.start_allot(config + "env = { VERSION = '2' }\n")
    until("both have left the list", lambda: lists([24002, 24003]))
    site.lets_cycles_pass()
    assert answers(24000) and answers(24001)
    assert "it is finishing its requests" in site.allot("why", "chat.1")
    busy.write_text("")
    until("the old ones have gone", lambda: not set(old) & set(replica_jobs(site)))

    site.allot("cancel", "chat.3")
    until("it is replaced", lambda: lists([24000, 24003]))
    assert site.ask("why", "chat")["job"] == "chat.5"


def test_logs_finds_the_output_of_a_replica(site: Site) -> None:
    site.start_allot(
        f"[[services]]\nname = 'chat'\nuser = '{ALICE}'\nmin_gpus = 1\nheadroom = 0\n"
        "command = ['sh', '-c', 'echo on {port}; exec sleep 600']\n"
        f"env = {{ SBATCH_OUTPUT = '{site.work}/%x-%j.log' }}\n"
    )
    until("it serves", lambda: ports(site) == [24000])
    until("its output is shown", lambda: site.allot("logs", "chat.1") == "on 24000")
