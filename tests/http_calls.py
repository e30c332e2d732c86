"""Calls RPCs by the Connect protocol with the standard library, and fails as a gRPC call does."""

import json
import struct
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

import grpc
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from circulo.contract import path_of

JSON = {"Content-Type": "application/json"}


class HttpError(grpc.RpcError):
    def __init__(self, body):
        super().__init__(body)
        self.body = body
        self.reason = body["details"][0]["debug"]["reason"] if "details" in body else None

    def code(self):
        return grpc.StatusCode[self.body["code"].upper()]

    def details(self):
        return self.body["message"]


def send(url, path, body=b"{}", headers=JSON, method="POST", tls=None):
    """Returns the response, with its body unread."""
    host = urlsplit(url).netloc
    options = {"timeout": 60, **({"context": tls} if tls else {})}
    connection = (HTTPSConnection if tls else HTTPConnection)(host, **options)
    connection.request(method, path, body, {"Connection": "close", **headers})
    return connection.getresponse()


def envelope(message):
    return struct.pack(">BI", 0, len(message)) + message


class Messages:
    def __init__(self, response, parse):
        self._response, self._parse = response, parse

    def __iter__(self):
        return self

    def __next__(self):
        if not (prefix := self._response.read(5)):
            raise StopIteration
        flags, size = struct.unpack(">BI", prefix)
        data = self._response.read(size)
        if not flags:
            return self._parse(data)
        self.cancel()
        if error := json.loads(data).get("error"):
            raise HttpError(error)
        raise StopIteration

    def cancel(self):
        self._response.close()


def call(url, rpc, data, token=""):
    """Returns a response or `Messages`. A request goes as JSON, unless JSON can't express it."""
    response_type, text = GetMessageClass(rpc.output_type), _as_json(rpc, data)
    codec, body = ("json", text.encode()) if text else ("proto", data)
    headers = {"Content-Type": f"application/{'connect+' * rpc.server_streaming}{codec}"}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    response = send(url, path_of(rpc), envelope(body) if rpc.server_streaming else body, headers)
    if response.status != 200:
        raise HttpError(json.load(response))

    def parse(answer):
        return (
            json_format.Parse(answer, response_type()) if text else response_type.FromString(answer)
        )

    return Messages(response, parse) if rpc.server_streaming else parse(response.read())


def _as_json(rpc, data):
    request_type = GetMessageClass(rpc.input_type)
    try:
        request = request_type.FromString(data)
        # Both spellings of field names get their turn.
        text = json_format.MessageToJson(request, preserving_proto_field_name=len(data) % 2)
        return text if json_format.Parse(text, request_type()) == request else None
    except (DecodeError, ValueError, json_format.Error):
        return None
