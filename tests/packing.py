"""Compressed files and archives, made in memory."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile


def archived(files, kind):
    buffer = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return buffer.getvalue()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed(buffer.getvalue(), kind.partition(".")[2])


def packed(content, kind, name="file"):
    if kind in ("zip", "tar"):
        return archived({name: content}, kind)
    if kind == "gz":
        return gzip.compress(content, mtime=0)
    return {"": bytes, "bz2": bz2.compress, "xz": lzma.compress}[kind](content)
