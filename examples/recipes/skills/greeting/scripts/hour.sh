#!/bin/sh
date +%H
