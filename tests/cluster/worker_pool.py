"""Beam's pool of Python worker processes, on loopback: `python worker_pool.py ADDRESS`."""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
from apache_beam.portability.api import beam_fn_api_pb2, beam_fn_api_pb2_grpc
from apache_beam.runners.worker.worker_pool_main import BeamFnExternalWorkerPoolServicer


class SharedPool(BeamFnExternalWorkerPoolServicer):
    def StopWorker(self, request, context):  # noqa: N802
        # Both task managers number their workers from 1, so an id could name the other's.
        # A worker ends by itself when its task manager hangs up.
        return beam_fn_api_pb2.StopWorkerResponse()


if __name__ == "__main__":
    server = grpc.server(ThreadPoolExecutor())
    beam_fn_api_pb2_grpc.add_BeamFnExternalWorkerPoolServicer_to_server(
        SharedPool(use_process=True), server
    )
    server.add_insecure_port(sys.argv[1])
    server.start()
    server.wait_for_termination()
