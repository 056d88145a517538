"""The training in mnist.py as a script that starts its own server, and so needs no launcher."""

import argparse

import tensorflow as tf

import mnist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ps_hosts", required=True, help="host:port,host:port,...")
    parser.add_argument("--worker_hosts", required=True, help="host:port,host:port,...")
    parser.add_argument("--job_name", required=True, choices=["ps", "worker"])
    parser.add_argument("--task_index", required=True, type=int)
    parser.add_argument("--log_dir", required=True)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--save_every", type=int, default=100)
    parser.add_argument("--batch_size", type=int, default=128)
    parser.add_argument("--learning_rate", type=float, default=0.3)
    args = parser.parse_args()

    cluster = {"ps": args.ps_hosts.split(","), "worker": args.worker_hosts.split(",")}
    server = tf.distribute.Server(cluster, job_name=args.job_name, task_index=args.task_index)
    if args.job_name == "ps":
        server.join()
    else:
        mnist.main(server, args.log_dir, vars(args))


if __name__ == "__main__":
    main()
